import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from unveil.signals.evening import Curve
from unveil.signals.noise import LENGTH, LEVELS, Noise, measure
from unveil.signals.pixels import quantise, to_unit

RAMP = np.broadcast_to(np.linspace(0.1, 0.9, 384, dtype=np.float32), (1, 3, 256, 384))


def white(shape=RAMP.shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def in_own_values(noise):
    return noise.deviations[0, : len(LEVELS)] * noise.curve.slope(LEVELS).reshape(-1, 1)


@given(st.floats(-9, 9), st.floats(0.5, 9), st.floats(0.05, 5000), st.floats(0, 0.93))
def test_a_curve_is_undone_by_its_inverse_and_knows_its_slope(low, span, stretch, bend):
    curve, evened = Curve(low, span, stretch, bend), np.linspace(0, 1, 2001)
    values = curve.restore(evened)
    assert np.allclose(curve.even(values), evened, atol=1e-6)
    assert values[[0, -1]] == pytest.approx([low, low + span], abs=1e-6)
    assert np.allclose(np.gradient(values, evened)[1:-1], curve.slope(evened)[1:-1], rtol=1e-3)


def test_white_noise_has_its_deviation_in_every_band_even_on_a_photo(photo):
    assert np.allclose(in_own_values(measure(RAMP + 0.02 * white()))[2:-2], 0.02, rtol=0.25)
    scene = to_unit(photo).transpose(2, 0, 1)[None]
    assert np.allclose(in_own_values(measure(scene + 0.06 * white(scene.shape)))[3:6, [0, 3]], 0.06, rtol=0.1)


def test_coarse_noise_and_grey_noise_are_told_apart():
    coarse = measure(RAMP + 0.05 * gaussian_filter(white(), (0, 0, 1, 1))).deviations[0, -2]
    grey = measure(RAMP + 0.02 * white()[:, :1]).deviations[0, -2]
    assert coarse[2] > coarse[1] > 4 * coarse[0] and grey[3:].max() < grey[:3].min() / 20


def test_shot_noise_in_linear_light_is_evened_out():
    light = RAMP**3
    noise = measure(light + 0.03 * np.sqrt(light) * white())
    assert noise.deviations[0, 2:8, 0].max() < 1.3 * noise.deviations[0, 2:8, 0].min()
    assert measure(RAMP + 0.02 * white()).curve.bend < 0.05


def contrasty():
    """Faint, coarse noise that grows with brightness, as under a camera's tone curve."""
    return RAMP + 0.04 * np.sqrt(RAMP) * gaussian_filter(white(), (0, 0, 1, 1))


@given(st.sampled_from([255, 1023]), st.floats(-3, 3), st.floats(-2, 2))
def test_even_levels_show_that_a_jpeg_is_not_linear_at_any_scale(top, scale, pedestal):
    assert measure(contrasty()).curve.bend > 0.7
    assert measure((np.rint(contrasty() * top) / top + pedestal) * 10**scale).curve.bend == 0


@pytest.mark.parametrize(("photon", "coarseness"), [(0.001, 0), (0.15, 0.8)])
def test_counts_of_photons_are_linear_even_in_eight_bits(photon, coarseness):
    noise = np.sqrt(photon * RAMP) * gaussian_filter(white(), (0, 0, coarseness, coarseness))
    assert measure(quantise(0.6 * RAMP + noise)).curve.bend > 0.7


def test_widening_levels_show_linear_light_even_in_a_scene_of_one_brightness():
    encoded = quantise(0.3 + 0.1 * white())
    plain, linear = measure(encoded), measure(encoded**2.2)
    assert plain.curve.bend == 0 and linear.curve.bend > 0.6
    assert not plain.decoded and linear.decoded


def test_a_few_stars_over_a_sky_of_few_levels_are_not_taken_for_levels():
    sky = np.rint(500 + 6 * white())
    sky[..., ::32, ::32] = np.geomspace(600, 60000, 96).reshape(8, 12)
    assert measure(sky).curve.bend < 0.05


def test_a_blown_sky_does_not_pass_for_a_lack_of_noise():
    picture = RAMP + 0.02 * white()
    picture[..., :150, :] = picture.max()
    assert np.allclose(in_own_values(measure(picture))[3:6, 0], 0.02, rtol=0.15)


@pytest.mark.parametrize("power", [1, 2.2])
def test_numpy_and_pytorch_read_the_same_levels(power):
    image = quantise(contrasty()) ** power
    assert measure(torch.from_numpy(image), 1, torch).curve.bend.item() == pytest.approx(
        measure(image).curve.bend.item(), abs=1e-3
    )


@given(st.integers(1, 90), st.integers(1, 90), st.sampled_from([1, 3]))
def test_numpy_and_pytorch_agree_at_any_size(height, width, channels):
    image = white((2, channels, height, width))
    own, other = measure(image).vector(), measure(torch.from_numpy(image), 1, torch).vector(torch)
    assert own.shape == (2, LENGTH) and np.isfinite(own).all()
    assert np.allclose(own, other, rtol=0.15, atol=0.02)  # mirrored patches tie, and rounding ranks them
    assert np.array_equal(Noise.from_vector(own).vector(), own)
