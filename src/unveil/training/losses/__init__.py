"""Losses. Each takes an output and its target, (N, 3, H, W) in 0 to 1, and gives a mean over the batch."""

from collections.abc import Callable

from lightning_fabric import Fabric
from torch import Tensor

from unveil.nets.vgg import FeatureDistance
from unveil.training.losses.adversarial import Adversary
from unveil.training.losses.cobi import cobi
from unveil.training.losses.pixel import l1, mape, negative_psnr
from unveil.training.losses.structural import ms_ssim
from unveil.training.recipe import LossName

Loss = Callable[[Tensor, Tensor], Tensor]


def make_loss(name: LossName, fabric: Fabric) -> Loss:
    if name == "adversarial":
        return Adversary(fabric)
    if name == "perceptual":
        return FeatureDistance.perceptual().to(fabric.device)
    plain: dict[str, Loss] = {"l1": l1, "mape": mape, "psnr": negative_psnr, "ms_ssim": ms_ssim, "cobi": cobi}
    return plain[name]
