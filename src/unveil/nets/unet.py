"""A residual U-Net shaped for CPUs: dense convolutions at half resolution and below, and no norms."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn.functional import interpolate, pixel_shuffle

from unveil.nets.base import CORRECTION_SCALE, Denoiser, centred, conv, residual_stack, zeroed
from unveil.nets.config import UNetConfig
from unveil.nets.measuring import CELL, HINT_WIDTH, Hints, Restraint
from unveil.nets.stem import WhitenedStem


class UNet(Denoiser):
    def __init__(self, config: UNetConfig, channels: int = 3) -> None:
        super().__init__()
        widths = config.widths
        self.stride = max(2 ** len(widths), CELL * config.measures)
        self.heads, self.channels, self.measures = config.heads, channels, config.measures
        self.stem = WhitenedStem(widths[0], channels)
        self.encoder = nn.ModuleList(map(residual_stack, widths, config.encoder, strict=True))
        self.decoder = nn.ModuleList(map(residual_stack, widths[:-1], config.decoder, strict=True))
        self.down = nn.ModuleList(nn.Conv2d(fine, coarse, 2, stride=2) for fine, coarse in pairwise(widths))
        self.up = nn.ModuleList(
            nn.ConvTranspose2d(coarse, fine, 2, stride=2) for fine, coarse in pairwise(widths)
        )
        self.head = zeroed(conv(widths[0], 4 * channels * config.heads))
        if config.measures:
            self.hints, self.restraint = Hints(), Restraint(config.heads, widths[-1])
            self.advice = nn.ModuleList(zeroed(conv(HINT_WIDTH, width, 1)) for width in widths[1:3])

    def corrections(self, image: Tensor, noise: Tensor | None = None) -> Tensor:
        hints = self.hints(image, noise) if self.measures else None
        features = self.encoder[0](self.stem(centred(image)))
        skips = []
        for level, (down, encode) in enumerate(zip(self.down, self.encoder[1:], strict=True)):
            skips.append(features)
            features = down(features)
            if self.measures and level < len(self.advice):
                advice = self.advice[level](hints)
                features = features + (advice if level else interpolate(advice, scale_factor=2.0))
            features = encode(features)
        context = features
        for up, decode in zip(reversed(self.up), reversed(self.decoder), strict=True):
            features = decode(up(features) + skips.pop())
        cells = self.head(features)
        if not self.measures:
            return pixel_shuffle(cells * CORRECTION_SCALE, 2)
        scale = 2 ** len(self.encoder) / CELL
        context = context if scale == 1 else interpolate(context, None, scale)
        return pixel_shuffle(cells * self.restraint(image, cells, hints, context), 2)
