"""From a configuration to a network, and from one network's weights to a larger one's."""

import torch
from torch import nn

from unveil.nets.base import Denoiser, Network
from unveil.nets.config import Architecture, DAGFConfig, KPCNConfig, Specialist, UNetConfig
from unveil.nets.dagf.network import DAGF, CorrectingDAGF, UnguidedDAGF
from unveil.nets.kpcn import RobustKPCN
from unveil.nets.noise2noise import Noise2NoiseUNet
from unveil.nets.unet import UNet


def _denoiser(config: Specialist) -> Denoiser:
    return UNet(config) if isinstance(config, UNetConfig) else Noise2NoiseUNet(config)


def build(config: Architecture) -> Network:
    if isinstance(config, KPCNConfig):
        return RobustKPCN(config, [_denoiser(specialist) for specialist in config.specialists])
    if isinstance(config, DAGFConfig):
        guided = CorrectingDAGF if config.output == "correction" else DAGF
        return UnguidedDAGF(config) if config.guide == "none" else guided(config)
    return _denoiser(config)


@torch.no_grad()
def inherit(network: nn.Module, ancestor: nn.Module) -> None:
    """Copy `ancestor` into a `network` that is the same, wider or deeper, and computes the same at first.

    Old outputs ignore new inputs, new outputs keep their fresh weights, and new heads copy head 0.
    A lone denoiser inherits from a Robust KPCN's first specialist.
    Raises ValueError if a weight of `ancestor` has no place.
    """
    if isinstance(ancestor, RobustKPCN) and isinstance(network, Denoiser) and ancestor.specialists:
        ancestor = ancestor.specialists[0]
    own = network.state_dict()
    for name, old in ancestor.state_dict().items():
        new = own.get(name)
        if new is not None and isinstance(network, UNet) and name.startswith("head."):
            old = old[: len(new)]
        if new is None or new.shape[2:] != old.shape[2:] or any(map(int.__lt__, new.shape, old.shape)):
            raise ValueError(f"its weight {name} has no place in this network")
        if isinstance(network.get_submodule(name.rpartition(".")[0]), nn.ConvTranspose2d) and old.ndim > 1:
            new, old = new.transpose(0, 1), old.transpose(0, 1)
        if new.ndim > 1:
            new[: len(old)] = 0
        new[tuple(map(slice, old.shape))] = old
    if isinstance(network, UNet) and isinstance(ancestor, UNet):
        for parameter in network.head.parameters():
            heads = parameter.unflatten(0, (network.heads, -1))
            heads[ancestor.heads :] = heads[0]
