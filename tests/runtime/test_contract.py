"""What every model promises, on every back end."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import unveil
from unveil.models import BUILT_IN, load_model
from unveil.options import Options
from unveil.runtime import Processor
from unveil.runtime.gpu import TorchBackend
from unveil.runtime.ncnn.backend import NcnnBackend
from unveil.runtime.ncnn.devices import find_gpu
from unveil.scoring.metrics import psnr
from unveil.signals.pixels import from_unit, to_unit

DENOISERS = ["fast", "robust"]
FOR_PICTURES = [name for name in BUILT_IN if name != "raw"]
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
needs_vulkan = pytest.mark.skipif(not find_gpu(), reason="no Vulkan driver, not even Mesa's software one")
BACKENDS = [
    "openvino",
    pytest.param("gpu", marks=needs_vulkan),
    "cpu",
    pytest.param("cuda", marks=needs_cuda),
]


def make(model, backend="openvino", **options):
    options |= {"crop": (0, 0)} if BUILT_IN[model] == "restore" else {}
    processor = Processor(
        Options(BUILT_IN[model], model, device="gpu" if backend == "gpu" else "cpu", **options)
    )
    if backend == "ncnn":
        processor._backend = NcnnBackend(load_model(model), None)
    elif backend in ("cpu", "cuda"):
        processor._backend = TorchBackend(load_model(model), torch.device(backend))
    return processor


def noisy(photo, sigma=15):
    return from_unit(to_unit(photo) + np.random.default_rng(0).normal(0, sigma / 255, photo.shape), np.uint8)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("model", FOR_PICTURES)
@settings(max_examples=8)
@given(
    size=st.tuples(st.integers(1, 70), st.integers(1, 70)),
    channels=st.sampled_from([(), (1,), (2,), (3,), (4,)]),
    dtype=st.sampled_from([np.uint8, np.uint16, np.float16, np.float32, np.float64]),
)
def test_shape_type_and_alpha_come_back_whatever_the_strides(model, backend, size, channels, dtype):
    pixels = from_unit(np.random.default_rng(0).random(size + channels, np.float32), dtype)
    strided = np.asfortranarray(pixels[::-1])[::-1]
    strided.flags.writeable = False
    processor = make(model, backend)
    result = processor(strided)
    assert (result.shape, result.dtype) == (pixels.shape, pixels.dtype)
    assert np.array_equal(result, processor(pixels))
    if channels in ((2,), (4,)):
        assert np.array_equal(result[..., -1], pixels[..., -1])


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("model", FOR_PICTURES)
def test_extreme_frames_stay_finite_and_in_range(model, backend):
    frames = [np.full((40, 56, 3), colour, np.float32) for colour in (0, 1, (1, 0, 0))]
    for frame in [*frames, np.random.default_rng(0).random((40, 56, 3), np.float32)]:
        result = make(model, backend)(frame)
        assert result.min() >= 0 and result.max() <= 1


@pytest.mark.parametrize("backend", [*BACKENDS[1:], "ncnn"])
@pytest.mark.parametrize("model", FOR_PICTURES)
def test_back_ends_agree(model, backend, photo):
    pixels = noisy(photo[:150, :200]) if model in DENOISERS else photo[:150, :200] // 12 + 20  # as if veiled
    exact = make(model, precision="float32")(pixels)
    assert np.abs(make(model, backend, precision="float32", tile=64)(pixels) - exact.astype(int)).max() <= 1
    assert psnr(make(model, backend)(pixels), exact) > 46
    assert psnr(make(model)(pixels), exact) > 46


@pytest.mark.parametrize("backend", [*BACKENDS[1:], "ncnn"])
def test_back_ends_agree_on_a_mosaic(backend, photo):
    values = to_unit(noisy(photo[:150, :200, 1])) ** 2
    exact = make("raw", precision="float32").mosaic(values, "GRBG")
    assert (
        np.abs(make("raw", backend, precision="float32", tile=64).mosaic(values, "GRBG") - exact).max() < 1e-3
    )
    assert psnr(make("raw").mosaic(values, "GRBG"), exact) > 46


@pytest.mark.parametrize("model", DENOISERS)
@pytest.mark.parametrize("colour", [0, 37, 128, 255, (200, 30, 60)])
@pytest.mark.parametrize("size", [(1, 1), (90, 130)])
def test_a_flat_frame_stays_flat(model, colour, size):
    flat = np.full((*size, 3), colour, np.uint8)
    result = unveil.denoise(flat, model)
    assert np.array_equal(result, flat)


@pytest.mark.parametrize("model", DENOISERS)
@pytest.mark.parametrize("colour", [0, (0, 255, 0), (255, 255, 0), (255, 128, 0), (0, 0, 255)])
def test_black_and_saturated_areas_keep_their_colour(model, colour):
    flat = np.full((160, 160, 3), colour, np.uint8)
    flat[:, 80:] = noisy(np.full((160, 80, 3), 128, np.uint8))
    assert np.array_equal(unveil.denoise(flat, model)[:, :64], flat[:, :64])


@pytest.mark.parametrize("model", DENOISERS)
@settings(max_examples=6)
@given(height=st.integers(1, 260), width=st.integers(1, 260), tile=st.integers(30, 200))
def test_tiles_equal_the_whole(model, photo, height, width, tile):
    pixels = to_unit(noisy(photo[:height, :width]))
    assert np.abs(make(model, tile=tile)(pixels) - make(model)(pixels)).max() < 1e-4


@pytest.mark.parametrize("ensemble", [False, True])
def test_a_region_equals_that_part_of_the_whole(photo, ensemble):
    pixels, processor = to_unit(noisy(photo)), make("fast", ensemble=ensemble)
    assert np.allclose(
        processor.region(pixels, 131, 205, 50, 999), processor(pixels)[131:181, 205:], atol=1e-4
    )


@pytest.mark.parametrize("model", DENOISERS)
def test_noise_goes_and_a_clean_photo_keeps_its_colour(model, photo):
    pixels = noisy(photo)
    plain = psnr(unveil.denoise(pixels, model), photo)
    assert plain > psnr(pixels, photo) + 7
    assert psnr(unveil.denoise(pixels, model, ensemble=True), photo) > plain
    assert np.abs(unveil.denoise(photo, model).mean((0, 1)) - photo.mean((0, 1))).max() < 0.5


def test_strength_blends_and_grain_keeps_only_luminance(photo):
    pixels = to_unit(noisy(photo[:64, :64]))
    full = unveil.denoise(pixels)
    assert np.array_equal(unveil.denoise(pixels, strength=0), pixels)
    assert np.allclose(unveil.denoise(pixels, strength=0.25), 0.75 * pixels + 0.25 * full, atol=1e-5)
    kept = unveil.denoise(pixels, grain=0.5) - full
    inside = np.abs(full - 0.5).max(axis=2) < 0.4
    assert kept.std() > 0.01 and np.ptp(kept[inside], axis=1).max() < 1e-5


def test_sixteen_bits_do_not_band_and_floats_above_one_are_kept():
    ramp = np.tile(np.linspace(30000, 31000, 512).astype(np.uint16), (64, 1))
    assert len(np.unique(unveil.denoise(ramp)[32])) > 300
    assert np.allclose(unveil.denoise(np.full((40, 40, 3), 1.8, np.float32)), 1.8, atol=0.01)


def test_threads_get_their_own_results(photo):
    crops = [noisy(photo[: 40 + 9 * n, : 200 - 7 * n]) for n in range(12)]
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(unveil.denoise, crops))
    assert all(
        np.array_equal(result, unveil.denoise(crop)) for result, crop in zip(together, crops, strict=True)
    )


@pytest.mark.parametrize(
    "pixels", [np.full((4, 4), np.nan), np.zeros((4, 4), int), np.zeros((3, 9, 9)), np.zeros((0, 4)), "a.jpg"]
)
def test_bad_pixels_are_refused(pixels):
    with pytest.raises(unveil.ImageError):
        unveil.denoise(pixels)
