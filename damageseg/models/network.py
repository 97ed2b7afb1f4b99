"""What every segmentation network offers to training, prediction and export."""

import copy
from typing import Any

from torch import Tensor, nn

from damageseg.models.folding import fold_for_inference


class Network(nn.Module):
    """Subclasses name their parts `encoder` and `fusion` if they have them; the rest is the decoder."""

    takes_tokens = False  # its context is then a grid [N,rows,columns,D] over the window
    head: nn.Module  # the only module whose shape depends on the class count
    description: dict[str, Any]  # set by `build_network` and `restore_network`

    def forward(self, pixels: Tensor, context: Tensor | None, position: Tensor) -> Tensor:
        """Logits [N,K,H,W].

        Args:
            pixels: Windows [N,3,H,W] in 0..1.
            context: The scene embedding [N,D] of each window's photo, if the network takes one.
            position: Each window's top-left corner [N,2] as x and y over the photo's width and height.
        """
        raise NotImplementedError

    def describe(self) -> dict[str, Any]:
        """Plain values, with no paths, from which `restore_network` rebuilds it offline."""
        return copy.deepcopy(self.description)

    def parameter_counts(self) -> dict[str, int]:
        counts = {"encoder": 0, "fusion": 0, "decoder": 0}
        for name, parameter in self.named_parameters():
            part = name.partition(".")[0]
            counts[part if part in counts else "decoder"] += parameter.numel()
        return counts

    def for_inference(self) -> nn.Module:
        """A frozen copy that gives the same answer with less work."""
        network = copy.deepcopy(self).eval().requires_grad_(False)
        fold_for_inference(network)
        return network
