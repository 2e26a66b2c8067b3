"""Make the benchmarks' inputs in a folder, from photos that scikit-image ships. No model trained on them."""

import sys
from pathlib import Path

import numpy as np
import pyvips
import torch
from skimage import data

from unveil.images import write_pixels
from unveil.models import write_model
from unveil.nets.build import build
from unveil.nets.config import DAGFConfig
from unveil.nets.store import to_model

SIGMA = 15
SIZES = {
    "tiny": (300, 400),
    "small": (512, 512),
    "half": (512, 1024),
    "frame": (1024, 2048),
    "large": (3000, 4000),
}


def make(folder):
    rng = np.random.default_rng(0)
    scene = np.hstack([load()[:300] for load in (data.chelsea, data.coffee, data.astronaut)])
    for name, (height, width) in SIZES.items():
        clean = np.pad(scene, [(0, height), (0, width), (0, 0)], "symmetric")[:height, :width]
        noisy = (
            (clean + SIGMA * rng.standard_normal(clean.shape, np.float32))
            .round()
            .clip(0, 255)
            .astype(np.uint8)
        )
        for side, pixels in (("clean", clean), ("noisy", noisy)):
            np.save(folder / f"{name}-{side}.npy", pixels)
            if name == "small":
                write_pixels(folder / "pair" / side / "0.png", pixels)
        pyvips.Image.new_from_array(noisy, interpretation="srgb").jpegsave(str(folder / f"{name}.jpg"), Q=92)
    np.save(folder / "huge-noisy.npy", huge := np.tile(noisy[:2828], (1, 2, 1))[:, :5656])
    np.save(folder / "huge-clean.npy", huge)
    write_pixels(folder / "large.png", noisy)
    write_pixels(folder / "large.tif", noisy * np.uint16(257))
    write_pixels(folder / "thumb.jpg", noisy[:64, :64])
    network = build(DAGFConfig())
    for parameter in network.parameters():  # zeros and ones would let the compiler skip work
        parameter.data += 0.01 * torch.randn_like(parameter)
    write_model(to_model(network, DAGFConfig(), name="paper", task="restore"), folder / "paper.unveil")


if __name__ == "__main__":
    make(Path(sys.argv[1]))
