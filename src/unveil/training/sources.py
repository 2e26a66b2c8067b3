"""Sources of training examples: each draws a degraded picture and its target from a random generator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from unveil.cameras.noise import NOISE, to_grey
from unveil.datasets.frames import Frame, Pair, find_pictures
from unveil.datasets.pairs import find_pairs
from unveil.errors import DataError
from unveil.pixels import from_unit, to_unit
from unveil.training.frame_store import FrameStore
from unveil.training.recipe import Data, NoiseData, PairsData, Stage
from unveil.training.scenes import Scenes, Size, random_window

Example = tuple[np.ndarray, np.ndarray]
Draw = Callable[[Generator], Example]
Item = TypeVar("Item")


@dataclass(frozen=True)
class Source:
    train: Draw
    validate: Draw


@dataclass(frozen=True)
class Workspace:
    """What the sources of one run share."""

    root: Path
    """Paths in the recipe start here."""
    store: FrameStore


def open_source(data: Data, stage: Stage, workspace: Workspace) -> Source:
    size = stage.crop_size
    if isinstance(data, PairsData):
        train, held_out = _split(_pairs(data, size, workspace), data, stage)
        draw = partial(_draw_pair, workspace.store, size)
        return Source(partial(draw, train, data.remix), partial(draw, held_out, 0))
    files = [file for folder in data.photos for file in find_pictures(workspace.root / folder)]
    assert isinstance(data, NoiseData) and size
    degrade = partial(_draw_noise, data, size)
    parts = _split([Frame.of_file(file) for file in files], data, stage) if files else ([], [])
    return Source(*(partial(degrade, Scenes(part, workspace.store)) for part in parts))


def _split(items: Sequence[Item], data: Data, stage: Stage) -> tuple[list[Item], list[Item]]:
    """The recipe's share of `items`, as training and validation. With too few to spare one, both get all."""
    order = np.random.default_rng(0).permutation(len(items))
    start, stop = (round(end * len(items)) for end in data.share)
    if not (chosen := [items[index] for index in order[start:stop]]):
        raise DataError(f"share = {list(data.share)} leaves none of {len(items)} pictures. Widen it.")
    spare = int(stage.validation * len(chosen))
    return chosen[spare:], chosen[:spare] or chosen


def _pairs(data: PairsData, size: Size | None, workspace: Workspace) -> list[Pair]:
    folder = workspace.root / data.path
    pairs = find_pairs(folder)
    if missing := set(data.cameras) - {pair.camera for pair in pairs}:
        raise DataError(f"{folder}: has no pairs from the camera {min(missing)}. Mend `cameras`.")
    pairs = [pair for pair in pairs if not data.cameras or pair.camera in data.cameras]
    for pair in pairs:
        height, width = pair.degraded.size()
        if size is None and (height, width) != pairs[0].degraded.size():
            raise DataError(f"{pair.degraded.name}: differs in size from the other frames. Set a `crop`.")
        if size and (height < size[0] or width < size[1]):
            raise DataError(f"{pair.degraded.name}: at {width}x{height} is smaller than `crop`. Lower it.")
    return pairs


def _quantise(image: np.ndarray) -> np.ndarray:
    return to_unit(from_unit(image, np.uint8))


def _draw_pair(
    store: FrameStore, size: Size | None, pairs: Sequence[Pair], remix: float, rng: Generator
) -> Example:
    pair = pairs[rng.integers(len(pairs))]
    degraded, clean = store[pair.degraded], store[pair.clean]
    window = random_window(rng, clean.shape, size or clean.shape[:2])
    degraded, clean = to_unit(degraded[window]), to_unit(clean[window])
    if remix and degraded.shape[0] == degraded.shape[1] and rng.random() < 0.5:
        degraded, clean = degraded.transpose(1, 0, 2), clean.transpose(1, 0, 2)
    if rng.random() < remix:
        degraded = _quantise(clean + rng.uniform(0.6, 1.25) * (degraded - clean))
    if rng.random() < remix:
        degraded, clean = degraded[..., ::-1], clean[..., ::-1]
    return degraded, clean


def _draw_noise(data: NoiseData, size: Size, scenes: Scenes, rng: Generator) -> Example:
    pair = NOISE[data.noise](scenes.crop(rng, size, data.zoom), rng)
    noisy, clean = to_grey(pair, rng) if rng.random() < data.grey else pair
    return _quantise(noisy) if rng.random() < 0.9 else noisy.clip(0, 1), clean
