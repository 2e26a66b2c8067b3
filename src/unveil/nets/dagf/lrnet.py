"""The networks that restore the half-size picture: LRNet (Figure 3), and the plain stack that it replaced."""

from collections import OrderedDict
from itertools import accumulate

from torch import Tensor, nn

from unveil.nets.base import conv, zeroed
from unveil.nets.config import DAGFConfig
from unveil.nets.dagf.attention import SLOPE
from unveil.nets.dagf.blocks import AtrousBlock, FinalBlock, convolve_joined, layer
from unveil.nets.dagf.norms import NORMS
from unveil.nets.stem import WhitenedStem


class GatedFusion(nn.Module):
    """Weigh the stem's and each group's features by masks made from them all (Eq. 8 and 9)."""

    def __init__(self, width: int, levels: int) -> None:
        super().__init__()
        self.conv = zeroed(conv(width * levels, levels))
        nn.init.constant_(self.conv.get_parameter("bias"), 1 / levels)

    def forward(self, levels: list[Tensor]) -> Tensor:
        masks = convolve_joined(self.conv, levels).split(1, dim=1)
        first, *others = (mask * level for mask, level in zip(masks, levels, strict=True))
        return sum(others, first)


class LastLevel(nn.Module):
    def forward(self, levels: list[Tensor]) -> Tensor:
        return levels[-1]


def _block(config: DAGFConfig, group: int) -> AtrousBlock:
    if config.convolution in ("plain", "atrous"):
        return AtrousBlock(config, [2 ** (group + 1) if config.convolution == "atrous" else 1], config.width)
    return AtrousBlock(config, [rate * 2**group for rate in config.dilations], config.width // 2)


class LRNet(nn.Module):
    def __init__(self, config: DAGFConfig) -> None:
        super().__init__()
        width, published = config.width, config.output == "picture"
        self.stem = (
            layer(config, 12, width, unshuffle=nn.PixelUnshuffle(2)) if published else WhitenedStem(width)
        )
        self.groups = nn.ModuleList(
            nn.Sequential(*(_block(config, group) for _ in range(config.blocks)))
            for group in range(config.groups)
        )
        self.groups[-1].add_module("final", FinalBlock(config))
        self.gate = GatedFusion(width, config.groups + 1) if config.gated else LastLevel()
        head = OrderedDict(
            conv=conv(width, width),
            norm=NORMS[config.norm](width),
            activation=nn.LeakyReLU(SLOPE),
            colours=conv(width, 12, 1),
            last_activation=nn.LeakyReLU(SLOPE),
            shuffle=nn.PixelShuffle(2),
        )
        self.head = (
            nn.Sequential(head) if published else nn.Sequential(zeroed(conv(width, 12)), head["shuffle"])
        )

    def forward(self, image: Tensor) -> Tensor:
        levels = accumulate(self.groups, lambda features, group: group(features), initial=self.stem(image))
        return self.head(self.gate(list(levels)))


def context_network(config: DAGFConfig) -> nn.Sequential:
    """Dilations that double from layer to layer (Chen et al.'s CAN): the deep guided filter's backbone."""
    width = config.width
    dilated = (layer(config, width, width, 2**level) for level in range(1, config.blocks))
    return nn.Sequential(layer(config, 3, width), *dilated, layer(config, width, width), conv(width, 3, 1))
