import numpy as np
import onnxruntime
import pytest
import torch
from torch.nn.functional import pad, unfold

import unveil
from unveil.export.graph import network_graph
from unveil.export.int8 import to_int8
from unveil.export.model import to_model
from unveil.models import load_model, write_model
from unveil.nets.base import for_inference
from unveil.nets.build import build
from unveil.nets.config import KPCNConfig, Noise2NoiseConfig, UNetConfig
from unveil.nets.inherit import inherit
from unveil.nets.kpcn import apply_kernels, likeness
from unveil.nets.measuring import Told
from unveil.nets.store import load_weights
from unveil.signals.noise import measure
from unveil.signals.signal import RGB


@pytest.mark.parametrize("size", [1, 3, 21])
def test_kernels_follow_equation_2(size):
    image, logits = torch.rand(2, 3, 9, 12), torch.randn(2, size**2, 9, 12)
    neighbours = unfold(pad(image, [size // 2] * 4, mode="replicate"), size).view(2, 3, -1, 9, 12)
    expected = (neighbours * logits.softmax(1)[:, None]).sum(2)
    assert torch.allclose(apply_kernels(image, logits, size), expected, atol=1e-5)


def test_likeness_alone_brings_the_kernels_close_to_a_specialist(photo):
    clean = torch.from_numpy(photo[:64, :96] / 255).float().permute(2, 0, 1)[None]
    noisy = clean + 0.05 * torch.randn(clean.shape, generator=torch.manual_seed(0))
    logits = likeness(noisy, torch.zeros(1, 1, 64, 96), 5, [clean - noisy])
    box = apply_kernels(noisy, 0 * logits, 5)
    assert (apply_kernels(noisy, logits, 5) - clean).std() < (box - clean).std() / 1.8


@pytest.mark.parametrize("liked", [False, True])
def test_the_papers_form_has_frozen_specialists_and_tiles_exactly(randomised, tmp_path, liked):
    specialists = [Noise2NoiseConfig(width=6, levels=2)] * 2
    config = KPCNConfig(specialists=specialists, width=8, blocks=2, kernel=5, likeness=liked)
    network, image = randomised(config), torch.rand(1, 3, 120, 152)
    expected = for_inference(network)(image)
    expected.sum().backward()
    assert all(
        (weight.grad is None) == name.startswith("specialists") for name, weight in network.named_parameters()
    )
    write_model(to_model(network, config, name="m", task="denoise"), tmp_path / "m")
    tiled = unveil.denoise(image[0].permute(1, 2, 0).numpy(), tmp_path / "m", tile=40)
    assert np.allclose(tiled, expected[0].permute(1, 2, 0).detach(), atol=1e-5)


def test_a_grown_network_starts_as_its_ancestor(randomised):
    small = randomised(UNetConfig(widths=(8, 12), encoder=(1, 1), decoder=(0,)))
    large = build(UNetConfig(widths=(12, 20), encoder=(1, 2), decoder=(1,), heads=3))
    inherit(large, small)
    image = torch.rand(1, 3, 16, 24)
    assert torch.allclose(large.corrections(image), small.corrections(image).repeat(1, 3, 1, 1), atol=1e-5)
    with pytest.raises(ValueError, match="no place"):
        inherit(small, large)


def test_integers_stay_close_to_floats_and_export_as_they_compute(photo):
    image = torch.from_numpy(photo[:288, :448] / 255).float().permute(2, 0, 1)[None]
    noisy = (image + 0.05 * torch.randn(image.shape, generator=torch.manual_seed(0))).clamp(0, 1)
    measured = measure(noisy, xp=torch)
    evened, noise = measured.curve.even_unit(measured.curve.unit(noisy), torch), measured.vector(torch)
    network = load_weights(load_model("fast")).requires_grad_(False)
    crops = torch.cat(torch.cat(evened.split(32, 2)).split(64, 3))
    integers = to_int8(network, crops, noise.expand(len(crops), -1))
    weights = [weight for weight in integers.buffers() if weight.dtype == torch.int8]
    assert len(weights) == 6 and max(weight.abs().max() for weight in weights) == 63
    assert 0 < (integers(evened, noise) - network(evened, noise)).std() < 1 / 255
    session = onnxruntime.InferenceSession(network_graph(integers, RGB))
    (exported,) = session.run(None, {"image": noisy.numpy(), "noise": noise.numpy()})
    assert np.std(exported - Told(integers, RGB)(noisy, noise).numpy()) < 0.5 / 255
