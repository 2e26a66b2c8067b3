"""Sources of training examples: each draws a degraded picture and its target from a random generator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from numpy.random import Generator

from unveil.calibration.profile_file import read_profile
from unveil.calibration.register import steadied, with_input_aligned
from unveil.data.captures import spread
from unveil.data.pictures import Pair
from unveil.data.remix import remix, remix_mosaic
from unveil.data.scenes import Scenes, random_window
from unveil.data.variations import in_grey, in_linear_light, with_uneven_noise
from unveil.errors import DataError, RecipeError
from unveil.physics.degradation import Degradation, Example
from unveil.physics.fields import Size
from unveil.physics.profiles import CameraProfile
from unveil.physics.random_cameras import CAMERAS
from unveil.signals.pixels import as_rgb, quantise, to_unit
from unveil.training import simulation, unpaired
from unveil.training.recipe import (
    Data,
    LearntData,
    NoiseData,
    NoisyData,
    PairsData,
    PhotoData,
    ProfileData,
    Stage,
)
from unveil.training.workspace import Workspace

Draw = Callable[[Size | None, Generator], Example]
"""An example of about the given size, and no smaller than the stage's crop. None asks for a whole frame."""


@dataclass(frozen=True)
class Source:
    train: Draw
    validate: Draw
    held_out: bool
    """Whether validation has scenes of its own. With too few to spare one, it uses the training's."""


def open_source(data: Data, stage: Stage, workspace: Workspace) -> Source:
    if isinstance(data, PairsData):
        train, validate = _real_pairs(data, stage, workspace)
        return _from_pairs(train, validate, data, stage, workspace)
    if isinstance(data, NoisyData):
        return _from_noisy_photos(data, stage, workspace)
    degradation = _degradation(data, workspace)
    training, validation = _scenes(data, stage, workspace, degradation)
    if degradation.frame:
        assert not isinstance(data, NoiseData)
        frame = data.frame or degradation.frame
        count = max(4, round(data.megapixels * 1e6 / (frame[0] * frame[1])))
        # Stages with the same data share frames.
        name = data.model_dump_json(exclude={"weight", "head", "distil"})
        train = simulation.pool(f"train {name}", count, frame, degradation, training)
        validate = simulation.pool(f"validate {name}", 2, frame, degradation, validation or training)
        source = _from_pairs(train, validate, data, stage, workspace)
        return Source(source.train, source.validate, validation is not None)
    draw = partial(_draw_simulated, degradation, data, workspace.signal.channels)
    return Source(partial(draw, training), partial(draw, validation or training), validation is not None)


def _from_noisy_photos(data: NoisyData, stage: Stage, workspace: Workspace) -> Source:
    signal, cache = workspace.signal, workspace.cache
    mosaic = signal.domain == "mosaic"
    profile = read_profile(workspace.root / data.profile) if data.profile else None
    if not isinstance(profile, CameraProfile | None):
        raise RecipeError(f"{data.profile}: is a display's profile, but data of kind noisy needs a camera's.")
    captures = workspace.captures(data.path, stage.validation, data.share)
    photos = workspace.photos(data.photos, stage.validation, data.share)
    draws = []
    for part in (0, 1):
        own = spread(captures[part] or captures[0])
        noise = unpaired.lookalikes(own, cache, mosaic, profile.noise if profile else None)
        denoised = [unpaired.as_scene(one, cache, mosaic, "raw" if mosaic else "robust") for one in own]
        scenes = Scenes(photos[part] or photos[0], denoised, cache, noise.encoding, data.subject)
        draws.append(partial(_draw_simulated, noise, data, signal.channels, scenes))
    return Source(draws[0], draws[1], bool(captures[1]))


def _degradation(data: NoiseData | ProfileData | LearntData, workspace: Workspace) -> Degradation:
    if isinstance(data, LearntData):
        return simulation.Learnt(workspace.simulator(data.degraded), workspace.simulator(data.clean))
    if isinstance(data, NoiseData):
        fitting = {name: one for name, one in CAMERAS.items() if one.domain == workspace.signal.domain}
        if data.noise not in fitting:
            raise RecipeError(f"noise is {data.noise!r}, but must be one of {', '.join(fitting)}.")
        return fitting[data.noise]
    if (
        profile := read_profile(workspace.root / data.profile) if data.profile else workspace.profile
    ) is None:
        raise RecipeError("data of kind profile needs a `profile`, of its own or of the recipe's.")
    return profile


def _scenes(
    data: PhotoData, stage: Stage, workspace: Workspace, degradation: Degradation
) -> tuple[Scenes, Scenes | None]:
    """The scenes for training, and for validation if any can be spared."""
    photos = workspace.photos(data.photos, stage.validation, data.share)
    pairs = (
        workspace.pairs(data.scenes_of, True, stage.validation, data.share) if data.scenes_of else ([], [])
    )
    training, validation = (
        Scenes(pictures, [pair.clean for pair in own], workspace.cache, degradation.encoding, data.subject)
        for pictures, own in zip(photos, pairs, strict=True)
    )
    return training, validation if photos[1] or pairs[1] or not (photos[0] or pairs[0]) else None


def _real_pairs(data: PairsData, stage: Stage, workspace: Workspace) -> list[list[Pair]]:
    parts = workspace.pairs(data.path, data.bursts, stage.validation, data.share)
    if missing := set(data.cameras) - {pair.camera for pair in parts[0]}:
        raise DataError(
            f"{workspace.root / data.path}: has no pairs to train on from the camera {min(missing)}. "
            "Mend `cameras`, or widen `share`."
        )
    chosen = [[pair for pair in part if not data.cameras or pair.camera in data.cameras] for part in parts]
    return [list(map(with_input_aligned, part)) for part in chosen] if data.align else chosen


def _from_pairs(
    train: list[Pair], validate: list[Pair], data: Data, stage: Stage, workspace: Workspace
) -> Source:
    size = stage.crop_size
    for pair in train + validate:
        height, width = pair.degraded.size()
        if size is None and (height, width) != train[0].degraded.size():
            raise DataError(f"{pair.degraded.name}: differs in size from the other frames. Set a `crop`.")
        if size and (height < size[0] or width < size[1]):
            raise DataError(f"{pair.degraded.name}: at {width}x{height} is smaller than `crop`. Lower it.")
    train, validate = (
        [workspace.prepare(pair, isinstance(data, PairsData)) for pair in pairs]
        for pairs in (train, validate)
    )
    draw = partial(_draw_pair, workspace, data)
    return Source(partial(draw, train, True), partial(draw, validate or train, False), bool(validate))


def _draw_pair(
    workspace: Workspace, data: Data, pairs: Sequence[Pair], vary: bool, size: Size | None, rng: Generator
) -> Example:
    pair, signal = pairs[int(rng.integers(len(pairs)))], workspace.signal
    degraded, clean = workspace.cache[pair.degraded], workspace.cache[pair.clean]
    window = random_window(rng, clean.shape, size or clean.shape[:2], signal.cell)
    if signal.domain == "mosaic":
        example = Example(to_unit(degraded[window]), to_unit(clean[window]), linear=True)
        return remix_mosaic(example, data.remix, rng) if vary and isinstance(data, PairsData) else example
    degraded, clean = to_unit(as_rgb(degraded[window])), to_unit(as_rgb(clean[window]))
    if isinstance(data, PairsData) and data.steady:
        clean = steadied(clean, degraded)
    if isinstance(data, PairsData) and data.remix and vary:
        degraded, clean = remix(degraded, clean, data.remix, rng)
    example = Example(degraded, clean)
    if signal.channels == 1:
        example = in_grey(example, rng)
    return _varied(example, data, rng) if vary else example


def _draw_simulated(
    degradation: Degradation, data: Data, channels: int, scenes: Scenes, size: Size | None, rng: Generator
) -> Example:
    assert isinstance(data, NoiseData | NoisyData | ProfileData)
    if size is None:
        raise RecipeError('simulated noise has no frame of its own, so `crop` cannot be "whole".')
    example = degradation.varied(rng).degrade(scenes.textured(rng, size, data.zoom), rng)
    if example.clean.shape[2] == 3 and (rng.random() < data.grey or channels == 1):
        example = in_grey(example, rng)
    if not example.linear:
        store = quantise if rng.random() < 0.8 else lambda image: image.clip(0, 1)
        stored = store(example.degraded)
        example = Example(stored, stored if example.clean is example.degraded else example.clean)
    return _varied(example, data, rng)


def _varied(example: Example, data: Data, rng: Generator) -> Example:
    if data.uneven and rng.random() < data.uneven:
        example = with_uneven_noise(example, rng)
    if data.linear and not example.linear and rng.random() < data.linear:
        example = in_linear_light(example)
    return example
