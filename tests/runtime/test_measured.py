"""What the built-in denoisers owe to measuring each frame."""

import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from scipy import ndimage

import unveil
from unveil.models import load_model
from unveil.nets.store import load_network
from unveil.scoring.metrics import psnr
from unveil.signals.encoding import from_planes, to_planes
from unveil.signals.pixels import from_unit, to_unit

pytestmark = pytest.mark.parametrize("model", ["fast", "robust"])


@pytest.fixture
def clean(photo):
    return photo[:192, 100:356]


@pytest.fixture
def noisy(clean):
    return from_unit(to_unit(clean) + np.random.default_rng(0).normal(0, 15 / 255, clean.shape), np.uint8)


@settings(max_examples=8)
@given(scale=st.floats(-6, 6), pedestal=st.floats(-3, 3))
def test_scale_and_pedestal_change_nothing(model, photo, scale, pedestal):
    pixels = to_unit(photo[:96, :128]) + np.random.default_rng(0).normal(0, 0.05, (96, 128, 3))
    moved = unveil.denoise((pixels + pedestal) * 10**scale, model, precision="float32")
    plain = unveil.denoise(pixels, model, precision="float32")
    assert np.abs(moved / 10**scale - pedestal - plain).max() < 0.3 / 255


@pytest.mark.parametrize("bits", [10, 12, 14])
def test_few_bits_in_sixteen_gain_as_the_plain_picture_does(model, clean, noisy, bits):
    top = 2**bits - 1
    result = unveil.denoise(np.rint(to_unit(noisy) * top).astype(np.uint16), model) / top
    assert psnr(result, clean) > psnr(unveil.denoise(noisy, model), clean) - 0.1


@pytest.mark.parametrize("exposure", [1 / 64, 500])
def test_linear_light_gains_as_the_encoded_picture_does(model, clean, noisy, exposure):
    light = from_planes(to_planes(to_unit(noisy), "srgb"), "linear") * exposure
    result = from_planes(to_planes(unveil.denoise(light, model) / exposure, "linear"), "srgb")
    assert psnr(result, clean) > psnr(unveil.denoise(noisy, model), clean) - 1


def test_flat_frames_screenshots_and_dithering_come_back_unchanged(model, photo):
    page = Image.new("RGB", (400, 300), "white")
    draw = ImageDraw.Draw(page)
    draw.rectangle((0, 0, 120, 300), (30, 34, 44))
    for row in range(0, 300, 13):
        draw.text((4, row), "The quick brown fox jumps over the lazy dog, " * 2, (90, 120, 200))
    flats = [np.full((50, 70, 3), colour, np.uint8) for colour in (0, 37, 255, (0, 255, 0))]
    for pixels in (*flats, np.array(page), np.array(Image.fromarray(photo).convert("1").convert("L"))):
        assert np.array_equal(unveil.denoise(pixels, model), pixels)


def test_the_edges_of_a_frame_are_nearly_as_clean_as_its_middle(model):
    ramp = np.linspace((60, 90, 150), (170, 130, 80), 512)[None].repeat(64, axis=0)
    result = unveil.denoise(np.random.default_rng(0).normal(ramp, 20).round().clip(0).astype(np.uint8), model)
    error = result - ramp
    assert error[[0, -1]].std() < 2 * error[16:-16].std() and np.abs(error[[0, -1]].mean(1)).max() < 1.5


def test_noise_that_differs_across_the_frame_goes(model, clean, noisy):
    quiet = from_unit(to_unit(clean) + 0.2 * (to_unit(noisy) - to_unit(clean))[::-1], np.uint8)
    result = unveil.denoise(np.hstack([quiet, noisy]), model)
    assert psnr(result[:, 256:], clean) > psnr(unveil.denoise(noisy, model), clean) - 1
    assert psnr(result[:, :256], clean) > psnr(quiet, clean)


@pytest.mark.parametrize("colour", [(128, 128, 128), (255, 130, 200)])
def test_a_border_or_a_clipped_light_does_not_hide_faint_noise(model, clean, colour):
    soft = ndimage.gaussian_filter(to_unit(clean), (1.5, 1.5, 0))
    pixels = from_unit(np.random.default_rng(0).normal(soft, 4 / 255), np.uint8)
    plain = psnr(unveil.denoise(pixels, model)[64:], soft[64:])
    pixels[:40] = colour
    assert psnr(unveil.denoise(pixels, model)[64:], soft[64:]) > plain - 0.5


def test_a_picture_of_few_photons_keeps_its_mean(model, clean):
    light = 0.3 * to_unit(clean[..., 1]) ** 3
    counts = from_unit(np.random.default_rng(0).poisson(light * 12) / 12, np.uint8)
    result = unveil.denoise(counts, model)
    assert result.mean() == pytest.approx(counts.mean(), rel=0.02)
    assert psnr(result, light) > psnr(counts, light) + 10


def test_stars_keep_their_peaks_while_the_sky_gets_quiet(model):
    rng = np.random.default_rng(0)
    stars = np.zeros((192, 192, 1))
    places = np.s_[8::16, 8::16]
    stars[places] = np.geomspace(0.01, 3, 144).reshape(12, 12, 1)
    sky = 0.01 + ndimage.gaussian_filter(stars, (0.8, 0.8, 0)) + rng.normal(0, 3e-4, (192, 192, 3))
    result = unveil.denoise(sky, model)
    kept = (result[places].mean(2) - 0.01) / (sky[places].mean(2) - 0.01)
    assert kept.min() > 0.5 and np.median(kept) > 0.9
    assert result[::16].std() < sky[::16].std() / 2


def test_the_noise_option_steers_how_much_goes(model, photo):
    grain = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 0.02, photo.shape), (0.6, 0.6, 0.6))
    pixels = to_unit(photo) + grain
    removed = [np.std(unveil.denoise(pixels, model, noise=scale) - pixels) for scale in (0, 0.3, 1, 3)]
    assert removed[0] == 0 and removed == sorted(removed) and removed[3] > 1.05 * removed[2]


def test_load_network_maps_rgb_to_rgb_in_any_range(model, noisy):
    with torch.no_grad():
        result = load_network(model)(torch.from_numpy(noisy).float().permute(2, 0, 1)[None])
    expected = unveil.denoise(noisy.astype(np.float32), model, precision="float32")
    assert np.abs(result[0].permute(1, 2, 0).numpy() - expected)[64:-64, 64:-64].max() < 0.5


def test_exported_tiles_with_the_frames_noise_equal_the_whole(cli, tmp_path, model, noisy):
    for part in ("whole", "tiles", "measure"):
        assert cli("models", "export", model, "--part", part, "-o", tmp_path / part).code == 0
    whole, tiles, measure = (
        onnxruntime.InferenceSession(tmp_path / n) for n in ("whole", "tiles", "measure")
    )
    assert [one.name for one in (*whole.get_inputs(), *whole.get_outputs())] == ["image", "restored"]
    image = np.stack([to_unit(noisy), to_unit(noisy[::-1]) ** 2.2]).transpose(0, 3, 1, 2)
    (expected,), (noise,) = (session.run(None, {"image": image}) for session in (whole, measure))
    (tile,) = tiles.run(None, {"image": image[..., : 64 + load_model(model).card.margin], "noise": noise})
    assert np.abs(tile[..., :64] - expected[..., :64]).max() < 1e-4
    own = unveil.denoise(image[1].transpose(1, 2, 0), model, precision="float32")
    assert np.abs(expected[1].transpose(1, 2, 0) - own).max() < 1 / 255
