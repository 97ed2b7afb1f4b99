"""The detectors' inputs, labels and boxes, held against transformers' own processors."""

import numpy as np
import pytest
import torch
import transformers
from box_makers import save_detector
from transformers.models.grounding_dino.modeling_grounding_dino import build_label_maps

from damageseg.data.box_photos import padded_batch
from damageseg.errors import UserError
from damageseg.formats.boxes import Boxes
from damageseg.formats.photos import Photo
from damageseg.inference.whole_photo import WholePhoto
from damageseg.models import detector
from damageseg.models.detector import DetectionModel, published_detector
from damageseg.models.runtime import Runtime

KINDS = ("grounding-dino", "detr")
NAMES = ["Broken Window", "Crack", "Damaged Roof"]
CPU = Runtime(torch.device("cpu"), "32-true")


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {kind: save_detector(tmp_path_factory.mktemp(kind), kind) for kind in KINDS}


def network_of(folder, names=NAMES):
    network = published_detector(str(folder), "--detector")
    network.look_for(names)
    return network


def noise(width, height):
    return np.random.default_rng(width).integers(0, 256, (height, width, 3), np.uint8)


@pytest.mark.parametrize("kind", KINDS)
def test_a_padded_batch_and_its_labels_are_the_processors(folders, kind):
    photos = [noise(64, 48), noise(40, 56)]
    drawn = [[(2, [8, 6, 24, 30]), (0, [30, 1, 34, 10])], [(1, [5, 20, 30, 36])]]  # class, COCO box
    annotations = [
        {"image_id": 0, "annotations": [{"category_id": c, "bbox": box, "area": 1} for c, box in boxes]}
        for boxes in drawn
    ]
    processor = transformers.AutoImageProcessor.from_pretrained(folders[kind])
    alone = [
        processor.preprocess(*each, do_resize=False)["labels"][0]
        for each in zip(photos, annotations, strict=True)
    ]
    padded = processor(photos, do_resize=False, return_tensors="pt")

    items = []
    for pixels, boxes in zip(photos, drawn, strict=True):
        corners = np.array([[x, y, x + w, y + h] for _, (x, y, w, h) in boxes]) / (pixels.shape[1::-1] * 2)
        items.append((pixels, Boxes(corners, [c + 1 for c, _ in boxes])))
    pixels, shown, labels = padded_batch(items)
    ours = network_of(folders[kind]).inputs(pixels, shown)

    for name in ("pixel_values", "pixel_mask"):
        torch.testing.assert_close(ours[name], padded[name])
    # The models place boxes within the part that the mask shows, so labels must not count the padding.
    for own, their in zip(labels, alone, strict=True):
        torch.testing.assert_close(own, {name: their[name] for name in own})


def test_the_caption_and_its_classes_are_the_processors_and_the_losss(folders):
    folder = folders["grounding-dino"]
    processor = transformers.AutoProcessor.from_pretrained(folder)
    awkward = network_of(folder, ["Broken_Window", "No. 2 crack?", " DAMAGED roof."]).caption
    expected = processor(text=["broken window", "no 2 crack", "damaged roof"], return_tensors="pt")
    assert awkward.ids == expected["input_ids"][0].tolist()
    [maps] = build_label_maps(torch.zeros(1, 1, 256), expected["input_ids"])
    assert [row.nonzero().ravel().tolist() for row in maps] == [list(range(256))[at] for at in awkward.spans]


@pytest.mark.parametrize(
    ("prompts", "message"),
    [
        (["crack", "..."], r"no word in '\.\.\.'"),
        (["тріщина"], "no word in"),
        (["crack", "crack."], "read the same"),
        (["crack", "Background"], "different text prompts"),
        ([], "different text prompts"),
        (["crack " * 254], "257 tokens, and the detector reads 256"),
    ],
)
def test_prompts_that_the_model_would_mix_up_or_cut_are_refused(folders, prompts, message):
    with pytest.raises(UserError, match=message):
        DetectionModel.from_text(str(folders["grounding-dino"]), prompts, "--detector")


def test_a_model_of_the_wrong_kind_is_refused(folders, tiny_configs):
    with pytest.raises(UserError, match=r"--detector .* takes no text"):
        DetectionModel.from_text(str(folders["detr"]), ["crack"], "--detector")
    with pytest.raises(UserError, match="neither a Grounding DINO nor a DETR"):
        published_detector(str(tiny_configs / "resnet"), "--model.detector")


def test_boxes_from_text_alone_are_those_of_transformers_pipeline(folders, monkeypatch):
    monkeypatch.setattr(detector, "SAME_OBJECT", 1.0)
    folder, pixels, full = folders["grounding-dino"], noise(64, 48), (4000, 3000)
    model = DetectionModel.from_text(str(folder), NAMES, "--detector")
    assert model.scheme.names[1:] == NAMES and model.scheme.ids("damage") == [1, 2, 3]
    found = model.finder(CPU, 0).find(Photo(pixels, full))

    processor = transformers.AutoProcessor.from_pretrained(folder)
    inputs = processor(images=pixels, text=NAMES, return_tensors="pt")
    with torch.no_grad():
        outputs = transformers.AutoModelForZeroShotObjectDetection.from_pretrained(folder)(**inputs)
    # An untrained model may like a full stop best, which names no class.
    outputs.logits[..., : inputs["input_ids"].shape[1]][..., inputs["input_ids"][0] < 1030] = -torch.inf
    [theirs] = processor.post_process_grounded_object_detection(
        outputs, threshold=0, target_sizes=[full[::-1]]
    )
    order = theirs["scores"].argsort(descending=True)
    np.testing.assert_allclose(found.scores, theirs["scores"][order], atol=1e-4)
    np.testing.assert_allclose(found.corners, theirs["boxes"][order].numpy().clip(0, full * 2), atol=0.1)
    best_tokens = inputs["input_ids"][0][outputs.logits[0].argmax(1)[order]]
    for class_id, token in zip(found.classes, best_tokens.tolist(), strict=True):
        assert token in processor.tokenizer.encode(model.scheme.names[class_id])


def test_detr_boxes_are_those_of_transformers_post_processing(folders, monkeypatch):
    monkeypatch.setattr(detector, "SAME_OBJECT", 1.0)
    folder, pixels, full = folders["detr"], noise(48, 64), (300, 400)
    network = published_detector(str(folder), "--detector")
    found = DetectionModel(network, None, WholePhoto.at(64)).finder(CPU, 0).find(Photo(pixels, full))
    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    with torch.no_grad():
        outputs = network.model(**processor(pixels, return_tensors="pt"))
    [theirs] = processor.post_process_object_detection(outputs, 0, [full[::-1]])
    order = theirs["scores"].argsort(descending=True, stable=True)
    np.testing.assert_allclose(found.scores, theirs["scores"][order], atol=1e-5)
    np.testing.assert_allclose(found.corners, theirs["boxes"][order].numpy().clip(0, full * 2), atol=0.1)
    assert found.classes.tolist() == (theirs["labels"][order] + 1).tolist()


@pytest.mark.parametrize("size", [(5000, 4), (1, 200)])
def test_a_photo_with_fewer_places_than_queries_still_gets_boxes(folders, size):
    model = DetectionModel.from_text(str(folders["grounding-dino"]), ["crack " * 253], "--detector")
    prediction = model.finder(CPU, 0).predict(noise(*size))
    assert prediction.mask.shape == size[::-1] and len(prediction.boxes)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("boxes", [Boxes(), Boxes([[0.1, 0.2, 0.5, 0.9]], [3])], ids=["none", "one"])
def test_every_trained_weight_gets_a_gradient(folders, kind, boxes):
    """Several ranks refuse weights that get none, and transformers gives the proposal head none."""
    network = network_of(folders[kind]).train()
    batch = padded_batch([(noise(64, 48), Boxes()), (noise(40, 56), boxes)])
    with torch.autocast("cpu", torch.bfloat16, enabled=bool(boxes)):
        loss = network.loss(*batch)["loss"]
    loss.backward()
    trained = {name: weight.grad for name, weight in network.named_parameters() if weight.requires_grad}
    assert [name for name, grad in trained.items() if grad is None or not grad.isfinite().all()] == []
    assert not any("backbone" in name for name in trained)
    assert not any(part.training for part in network.frozen)


def test_grounding_dino_learns_where_each_named_class_is(folders):
    model = DetectionModel.from_text(str(folders["grounding-dino"]), ["broken window", "crack"], "--detector")
    truths = {(64, 48): Boxes([[4, 6, 30, 30]], [1]), (48, 64): Boxes([[20, 30, 44, 60]], [2])}
    colours = np.array([[120, 120, 120], [255, 0, 0], [0, 0, 255]], np.uint8)
    photos = {size: colours[true.filled(size)] for size, true in truths.items()}
    batch = padded_batch(
        [(photos[at], Boxes(true.corners / (at * 2), true.classes)) for at, true in truths.items()]
    )
    optimizer = torch.optim.AdamW(model.network.eval().parameters(), fused=True)
    for rate in np.linspace(3e-3, 0, 80).tolist():
        optimizer.param_groups[0]["lr"] = rate
        optimizer.zero_grad()
        model.network.loss(*batch)["loss"].backward()
        torch.nn.utils.clip_grad_norm_(model.network.parameters(), 0.1)
        optimizer.step()
    for size, true in truths.items():
        best = model.finder(CPU).predict(photos[size]).boxes[:1]
        assert best.classes == true.classes
        np.testing.assert_allclose(best.corners, true.corners, atol=10)


def test_detr_trains_on_boxes_that_bfloat16_has_not_rounded(folders):
    pixels, shown, _ = padded_batch([(noise(32, 32), Boxes())])
    with torch.autocast("cpu", torch.bfloat16):
        _, boxes = network_of(folders["detr"])(pixels, shown)
    assert not torch.equal(boxes, boxes.bfloat16().float())


def test_weights_that_diverged_give_a_loss_that_says_so(folders):
    network = network_of(folders["detr"])
    torch.nn.init.constant_(network.model.bbox_predictor.layers[0].bias, torch.nan)
    batch = padded_batch([(noise(32, 32), Boxes([[0, 0, 1, 1]], [1]))])
    assert network.loss(*batch)["loss"].isnan()
