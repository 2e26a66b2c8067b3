"""Losses. Each takes an output and its target, (N, 3, H, W) in 0 to 1, and gives a mean over the batch."""

from collections.abc import Callable

from torch import Tensor

from unveil.training.losses.pixel import l1, mape, negative_psnr
from unveil.training.recipe import LossName

Loss = Callable[[Tensor, Tensor], Tensor]

PLAIN_LOSSES: dict[LossName, Loss] = {"l1": l1, "mape": mape, "psnr": negative_psnr}
