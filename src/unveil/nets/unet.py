"""A residual U-Net shaped for CPUs: dense convolutions at half resolution and below, and no norms."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn.functional import pixel_shuffle

from unveil.nets.base import CORRECTION_SCALE, Denoiser, centred, conv, residual_stack, zeroed
from unveil.nets.config import UNetConfig
from unveil.nets.stem import WhitenedStem


class UNet(Denoiser):
    def __init__(self, config: UNetConfig) -> None:
        super().__init__()
        widths = config.widths
        self.stride = 2 ** len(widths)
        self.heads = config.heads
        self.stem = WhitenedStem(widths[0])
        self.encoder = nn.ModuleList(map(residual_stack, widths, config.encoder))
        self.decoder = nn.ModuleList(map(residual_stack, widths, config.decoder))
        self.down = nn.ModuleList(nn.Conv2d(fine, coarse, 2, stride=2) for fine, coarse in pairwise(widths))
        self.up = nn.ModuleList(
            nn.ConvTranspose2d(coarse, fine, 2, stride=2) for fine, coarse in pairwise(widths)
        )
        self.head = zeroed(conv(widths[0], 12 * config.heads))

    def corrections(self, image: Tensor) -> Tensor:
        features = self.encoder[0](self.stem(centred(image)))
        skips = []
        for down, encode in zip(self.down, self.encoder[1:], strict=True):
            skips.append(features)
            features = encode(down(features))
        for up, decode in zip(reversed(self.up), reversed(self.decoder), strict=True):
            features = decode(up(features) + skips.pop())
        return pixel_shuffle(self.head(features) * CORRECTION_SCALE, 2)
