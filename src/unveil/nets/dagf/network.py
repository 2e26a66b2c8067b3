"""DAGF whole (Figure 2): restore at half size, then raise the result with the guided filter."""

import torch
from torch import Tensor

from unveil.nets.base import CORRECTION_SCALE, Network, centred, zeroed
from unveil.nets.config import DAGFConfig
from unveil.nets.dagf.guided_filter import GuidedFilter, make_guide
from unveil.nets.dagf.lrnet import LRNet, context_network


class DAGF(Network):
    stride = 4
    whole_frame = True

    def __init__(self, config: DAGFConfig) -> None:
        super().__init__()
        self.backbone = LRNet(config) if config.backbone == "lrnet" else context_network(config)
        self.guide = make_guide(config)
        self.filter = GuidedFilter(config)

    def forward(self, image: Tensor) -> Tensor:
        return self.filtered(2 * image - 1).tanh() / 2 + 0.5

    def filtered(self, full: Tensor) -> Tensor:
        small = self.filter.resample(full, 0.5)
        return self.filter(self.guide(small), self.backbone(small), self.guide(full)).float()


class CorrectingDAGF(DAGF):
    """Predicts what to add to a picture that a linear stage has nearly restored. Starts as the identity."""

    def __init__(self, config: DAGFConfig) -> None:
        super().__init__(config)
        zeroed(self.filter.local[-1])  # type: ignore[arg-type]
        with torch.no_grad():  # the corrections are fine detail, which a flat mean would blur
            self.filter.box.weight.mul_(0.01)[..., 1, 1] = 1

    def forward(self, image: Tensor) -> Tensor:
        return image + self.filtered(centred(image)) * CORRECTION_SCALE


class UnguidedDAGF(Network):
    """The backbone alone, at full size (Table 3, first row)."""

    stride = 2
    whole_frame = True

    def __init__(self, config: DAGFConfig) -> None:
        super().__init__()
        self.backbone = LRNet(config) if config.backbone == "lrnet" else context_network(config)

    def forward(self, image: Tensor) -> Tensor:
        return self.backbone(2 * image - 1).float().tanh() / 2 + 0.5
