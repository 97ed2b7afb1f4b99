"""transformers' detectors behind one contract. Their backbones stay frozen.

Classes count from 0 here, without the background. A box is its centre and sides, in shares of the
photo's own sides, whatever padding lies around the photo.
"""

import math
from collections.abc import Sequence
from copy import copy
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from damageseg.models.backbones import Backbone, Normalise
from damageseg.models.detector_text import caption
from damageseg.models.runtime import unit_pixels

Labels = list[dict[str, Tensor]]  # for each photo, `class_labels` [n] and `boxes` [n, 4]


class Detector(nn.Module):
    mapping: ClassVar[str]  # transformers' table of such models
    untuned_threshold: ClassVar[float]
    min_side = 1  # smaller inputs are padded

    def __init__(self, backbone: Backbone, tokenizer: str | None) -> None:
        import transformers

        super().__init__()
        self.backbone, self.tokenizer, self.normalise = backbone, tokenizer, Normalise(backbone)
        # A loss on every decoder layer and no dropout both shorten a fit.
        classes = getattr(transformers, self.mapping)
        self.model = backbone.transformers_model(classes, auxiliary_loss=True, dropout=0.0)
        self.model.to(memory_format=torch.channels_last)
        # In the state dict, so that each checkpoint has the threshold that suits its weights.
        self.threshold = nn.Buffer(torch.tensor(self.untuned_threshold))
        for part in self.frozen:
            part.requires_grad_(False).eval()

    @property
    def frozen(self) -> list[nn.Module]:
        return [self.model.model.backbone]

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for part in self.frozen:
            part.eval()
        return self

    def look_for(self, names: Sequence[str]) -> None:
        raise NotImplementedError

    def keep_queries(self, count: int) -> None:
        """Each query gives one box, and costs its share of the decoder."""
        inner, count = self.model.model, min(count, self.model.config.num_queries)
        kept = inner.query_position_embeddings.weight[:count].detach().clone()
        inner.query_position_embeddings = nn.Embedding.from_pretrained(kept, freeze=False)
        self.model.config.num_queries = count

    def inputs(self, pixels: Tensor, shown: Tensor) -> dict[str, Tensor]:
        """From [n, h, w, 3] uint8, and [n, h, w] bool that is false on padding."""
        more = (0, max(self.min_side - shown.shape[2], 0), 0, max(self.min_side - shown.shape[1], 0))
        values = self.normalise(unit_pixels(pixels)) * shown[:, None]
        return {"pixel_values": pad(values, more), "pixel_mask": pad(shown.long(), more)}

    def forward(self, pixels: Tensor, shown: Tensor) -> tuple[Tensor, Tensor]:
        """Scores [n, queries, classes] and boxes [n, queries, 4]."""
        outputs = self.model(**self.inputs(pixels, shown))
        return self.class_scores(outputs.logits.float()), outputs.pred_boxes.float()

    def class_scores(self, logits: Tensor) -> Tensor:
        raise NotImplementedError

    def loss(self, pixels: Tensor, shown: Tensor, labels: Labels) -> dict[str, Tensor]:
        """`loss` is over all decoder layers; the other terms are the last layer's, without their weights."""
        try:
            outputs = self.model(**self.inputs(pixels, shown), labels=labels)
        except ValueError as error:
            if "(corner) format" not in str(error):
                raise
            return {"loss": self.threshold * math.nan}  # the matcher's word for boxes that are not finite
        terms = {name: outputs.loss_dict[f"loss_{name}"] for name in ("ce", "bbox", "giou")}
        return {"loss": self.total_loss(outputs, labels), **terms}

    def total_loss(self, outputs: Any, labels: Labels) -> Tensor:
        return outputs.loss

    def describe(self) -> dict[str, Any]:
        backbone = self.backbone.describe()
        backbone["config"] |= {key: getattr(self.model.config, key) for key in ("num_queries", "num_labels")}
        return {"backbone": backbone, "tokenizer": self.tokenizer}


class BlankHead(nn.Linear):
    """Its gain makes it learn faster: at the rate that suits trained layers, it would hardly leave zero."""

    GAIN = 10

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)
        nn.init.zeros_(self.bias)

    def forward(self, features: Tensor) -> Tensor:
        return self.GAIN * super().forward(features)


def _in_float32(module: nn.Module, inputs: Any, output: Tensor) -> Tensor:
    return output.float()


class Detr(Detector):
    mapping, untuned_threshold = "MODEL_FOR_OBJECT_DETECTION_MAPPING", 0.5

    def __init__(self, backbone: Backbone, tokenizer: str | None) -> None:
        super().__init__(backbone, tokenizer)
        # In bfloat16, the loss would round each edge to 1/256 of the photo, and flatten small boxes.
        self.model.bbox_predictor.register_forward_hook(_in_float32)

    def look_for(self, names: Sequence[str]) -> None:
        self.model.config.num_labels = len(names)
        self.model.class_labels_classifier = BlankHead(self.model.config.d_model, len(names) + 1)

    def class_scores(self, logits: Tensor) -> Tensor:
        return logits.softmax(-1)[..., :-1]  # the last output means no object


class GroundingDino(Detector):
    mapping, untuned_threshold = "MODEL_FOR_ZERO_SHOT_OBJECT_DETECTION_MAPPING", 0.25

    @property
    def frozen(self) -> list[nn.Module]:
        return [*super().frozen, self.model.model.text_backbone]

    @property
    def min_side(self) -> int:  # type: ignore[override]
        """Each query starts from a place of its own on the feature maps, whose finest has a stride of 8."""
        return 8 * math.ceil(math.sqrt(self.model.config.num_queries))

    def look_for(self, names: Sequence[str]) -> None:
        assert self.tokenizer
        self.caption = caption(names, self.tokenizer, self.model.config.max_text_len)

    def inputs(self, pixels: Tensor, shown: Tensor) -> dict[str, Tensor]:
        # One caption for all photos: with several, transformers' loss takes another photo's tokens.
        ids = torch.tensor([self.caption.ids] * len(pixels), device=pixels.device)
        return super().inputs(pixels, shown) | {"input_ids": ids}

    def class_scores(self, logits: Tensor) -> Tensor:
        return torch.stack([logits[..., span].amax(-1) for span in self.caption.spans], -1).sigmoid()

    def total_loss(self, outputs: Any, labels: Labels) -> Tensor:
        """transformers' own total scores detached proposals against the raw text, so none would improve."""
        config = self.model.config
        weights = {"ce": 2.0, "bbox": config.bbox_loss_coefficient, "giou": config.giou_loss_coefficient}
        layers = ["", *(f"_{layer}" for layer in range(config.decoder_layers - 1))]
        terms = (
            weight * outputs.loss_dict[f"loss_{name}{layer}"]
            for name, weight in weights.items()
            for layer in layers
        )
        return sum(terms, self._proposal_loss(outputs, labels))

    def _proposal_loss(self, outputs: Any, labels: Labels) -> Tensor:
        from transformers.models.grounding_dino.modeling_grounding_dino import build_label_maps

        config = copy(self.model.config)
        config.auxiliary_loss = config.two_stage = False
        best = outputs.enc_outputs_class.amax(-1).topk(config.num_queries).indices[..., None]
        logits = outputs.enc_outputs_class.take_along_dim(best, 1)
        boxes = outputs.enc_outputs_coord_logits.take_along_dim(best, 1).sigmoid()
        text = build_label_maps(logits, outputs.input_ids), logits.isfinite()
        return self.model.loss_function(logits, labels, logits.device, boxes, config, *text)[0]


DETECTORS: dict[str, type[Detector]] = {"grounding-dino": GroundingDino, "detr": Detr}
