"""What would spoil a run without a word."""

import json
import logging
import shutil
import textwrap
from itertools import islice

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from lightning_fabric import Fabric

import unveil
from unveil.calibration.profile_file import write_profile
from unveil.calibration.register import shift
from unveil.data.cache import PictureCache
from unveil.data.splits import split
from unveil.images import write_pixels
from unveil.models import load_model, model_path
from unveil.nets.build import build
from unveil.nets.config import UNetConfig
from unveil.nets.store import load_network
from unveil.physics.noise_model import NoiseModel
from unveil.physics.profiles import DisplayProfile
from unveil.runtime.inverse import open_panel
from unveil.training import hardware
from unveil.training.batches import Batches, Minibatch
from unveil.training.learner import Learner
from unveil.training.loader import stream
from unveil.training.loop import train
from unveil.training.recipe_file import load_recipe
from unveil.training.sources import open_source
from unveil.training.workspace import Workspace


def workspace(root, **fields):
    (root / "cache").mkdir(exist_ok=True)
    return Workspace(root, PictureCache(root / "cache"), **fields)


def steps(model):
    return [(stage.name, stage.steps) for stage in load_model(model).card.runs[-1].stages]


def test_a_pair_is_registered_even_after_its_clean_side_served_as_a_scene(recipe, pairs, tmp_path):
    moves = {f"a/{number}": shift(3, -2).tolist() for number in range(3)}
    profile = DisplayProfile(
        open_panel(load_model("toled")).for_frame(64, 96), NoiseModel.shot_and_read(0.01, 0), moves
    )
    space = workspace(tmp_path, profile=profile)
    pair = space.pairs("pairs/a", False, 0, (0, 1))[0][0]
    raw = space.cache[pair.clean] / 255
    registered = space.cache[space.prepare(pair, real=True).clean]
    assert np.abs(registered[10:-10, 10:-10] - raw[8:-12, 13:-7]).max() < 1 / 255


def test_mixed_precision_keeps_a_correction_of_under_half_a_level(recipe):
    network = build(UNetConfig(widths=(16,), encoder=(1,), decoder=()))
    network.head.bias.data[:] = 8 * 0.4 / 255
    stage = load_recipe(recipe, ["training.loss={ l1 = 1 }"]).stages["only"]
    learner = Learner(Fabric(accelerator="cpu"), network, stage, None, reduced=True)
    image = torch.linspace(0.5, 0.95, 4 * 3 * 32 * 32).view(4, 3, 32, 32)
    batch = Minibatch(image, image + 0.4 / 255, None, None, torch.zeros(4, dtype=int), torch.zeros(4))
    assert learner.learn(batch, 0, 0) < 0.01 / 255


def test_a_raised_budget_trains_on_and_the_card_has_the_real_steps(recipe, tmp_path):
    def run(*changes):
        later = {"stages": {"later": load_recipe(recipe).stages["only"].model_dump() | {"steps": 2}}}
        model = train(load_recipe(recipe, [later, *changes]), tmp_path / "run", data=tmp_path)
        return load_model(model).digest, steps(model)

    first = run()
    assert first[1] == [("only", 12), ("later", 2)] and run() == first == run("training.steps=1")
    second = run("stages.later.steps=5")
    assert second[0] != first[0] and second[1] == [("only", 12), ("later", 5)]
    assert run("stages.only.steps=14")[1] == [("later", 5), ("only", 14), ("later", 2)]


def test_a_run_resumes_from_its_own_record(cli, recipe, tmp_path):
    arguments = "-o", tmp_path / "run", "--data", tmp_path
    assert cli("train", recipe, *arguments, "--set", "seed=7").code == 0
    assert cli("train", tmp_path / "run/recipe.json", *arguments, "--set", "training.steps=13").code == 0
    assert steps(tmp_path / "run/model.unveil") == [("only", 13)]


@given(st.lists(st.integers(0, 9), min_size=1, max_size=40), st.floats(0, 0.5), st.floats(0, 1))
def test_no_scene_is_in_two_parts_and_none_is_lost(scenes, held_out, cut):
    (first, validation), (second, again) = (split(scenes, scenes, held_out, s) for s in ((0, cut), (cut, 1)))
    assert validation == again and sorted(first + second + validation) == sorted(scenes)
    assert len(set(first)) + len(set(second)) + len(set(validation)) == len(set(scenes))


def test_one_scene_from_two_cameras_is_held_out_whole_and_serves_no_simulation(recipe, pairs, tmp_path):
    space = workspace(tmp_path)
    training, validation = space.pairs("pairs", False, 0.4, (0, 1))
    assert len(validation) == 2 and len({pair.name for pair in validation}) == 1
    changes = ["training.validation=0.4", 'training.data.made={ scenes_of = "pairs" }']
    stage = load_recipe(recipe, changes).stages["only"]
    source = open_source(stage.data["made"], stage, space)
    scenes = [{picture.name for picture in draw.args[-1]._own} for draw in (source.train, source.validate)]
    assert scenes == [{pair.clean.name for pair in part} for part in (training, validation)]


def test_the_frames_of_a_burst_stay_together(tmp_path):
    rng = np.random.default_rng(0)
    for burst in "abc":
        for frame in range(3):  # too noisy to be known by their look
            write_pixels(
                tmp_path / "in" / burst / f"{frame}.png", rng.integers(256, size=(32, 32), dtype="u1")
            )
    training, validation = workspace(tmp_path).pairs("in", True, 0.5, (0, 1))
    assert len(validation) == 3 and not {one.camera for one in training} & {one.camera for one in validation}


def test_scores_on_training_scenes_are_not_called_validation(recipe, tmp_path):
    model = train(load_recipe(recipe), tmp_path / "run", data=tmp_path)
    assert set(load_model(model).card.scores) == {"training real", "validation made"}


def test_a_card_records_each_run_and_its_data_but_no_path(recipe, pairs, tmp_path):
    first = train(load_recipe(recipe, [{"name": "first"}]), tmp_path / "first", data=tmp_path)
    made = {"photos": [str(pairs / "a/clean")], "scenes_of": f"../{tmp_path.name}/pairs"}
    stage = {"start_from": str(first), "steps": 3, "data": {"real": {"path": str(pairs)}, "made": made}}
    second = train(load_recipe(recipe, [{"training": stage}]), tmp_path / "second", data=tmp_path)
    card = load_model(second).card
    assert tmp_path.name.encode() not in second.read_bytes()
    assert [(run.name, run.stages[0].steps) for run in card.runs] == [("first", 12), ("tiny", 3)]
    assert card.runs[0].digest == load_model(first).digest
    assert card.runs[1].data["clean"] == ("0.png", "1.png", "2.png") and "b/2" in card.runs[1].data["pairs"]


def test_released_weights_are_checked_against_their_hash(recipe, tmp_path):
    shutil.copy(model_path("fast"), tmp_path)
    released = {"file": "fast.unveil", "commit": "abc1234", "sha256": "0" * 64}
    with pytest.raises(unveil.RecipeError, match=r"git show abc1234:src/unveil/models/builtin/fast\.unveil"):
        train(load_recipe(recipe, [{"training": {"start_from": released}}]), tmp_path / "run", data=tmp_path)


def test_training_leaves_its_process_as_it_was(recipe, tmp_path, monkeypatch):
    def state():
        level, tiny = logging.getLogger("lightning_fabric").level, (torch.tensor(1e-39) * 2).item()
        return cv2.getNumThreads(), level, tiny, torch.get_rng_state().tolist()

    monkeypatch.delattr(hardware, "ctypes")  # the only way to malloc
    cv2.setNumThreads(2)
    before = state()
    train(load_recipe(recipe), tmp_path / "run", data=tmp_path)
    assert state() == before


@pytest.mark.parametrize("measures", [False, True])
def test_a_repeated_batch_comes_turned_and_a_run_resumes_among_the_repeats(recipe, tmp_path, measures):
    stage = load_recipe(recipe, ["training.repeats=3"]).stages["only"]
    batches = Batches(stage, workspace(tmp_path), (0, 0), 8, measures)

    def targets(first, count):
        return [one.clean for one in islice(stream(batches, first, range(2), 0, torch.device("cpu")), count)]

    whole = targets(0, 52)
    assert torch.equal(whole[17], whole[1].flip(3)) and torch.equal(whole[33], whole[1].flip(2))
    assert not torch.equal(whole[49], whole[1]) and all(
        map(torch.equal, targets(30, 22), whole[30:], strict=True)
    )


def test_a_mosaic_keeps_its_pattern_however_it_is_turned():
    colours = torch.tensor([[0.0, 1], [1, 2]]).tile(1, 1, 3, 3)
    values = colours + torch.arange(36).view(6, 6) / 100
    batch = Minibatch(values, values, None, None, torch.zeros(1), torch.zeros(1))
    turned = [batch.turned(way, 2).degraded for way in range(8)]
    assert (
        all(torch.equal(one.floor(), colours) for one in turned) and len(torch.cat(turned).unique(dim=0)) == 8
    )


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_a_run_moves_between_a_gpu_and_a_cpu(recipe, tmp_path):
    for count, device in enumerate(["cuda", "cpu", "cuda"], 1):
        loaded = load_recipe(
            recipe, ["network.measures=true", "training.repeats=2", f"training.steps={20 * count}"]
        )
        model = train(loaded, tmp_path / "run", data=tmp_path, device=device, workers=1)
    assert steps(model) == [("only", 60)]


@pytest.mark.parametrize("measures", [False, True])
def test_worker_processes_give_the_weights_of_a_thread(recipe, tmp_path, measures):
    loaded = load_recipe(recipe, [{"network": {"measures": measures}}, "training.steps=20"])
    one, two = (train(loaded, tmp_path / str(count), data=tmp_path, workers=count) for count in (0, 1))
    assert load_model(one).weights == load_model(two).weights


def test_a_display_model_trains_in_worker_processes_as_on_a_gpu(recipe, tmp_path):
    panel = open_panel(load_model("toled")).for_frame(64, 96)
    write_profile(DisplayProfile(panel, NoiseModel.shot_and_read(0.01, 0)), tmp_path / "panel.profile")
    changes = {"task": "restore", "profile": "panel.profile"}
    loaded = load_recipe(recipe, [changes, "training.steps=3"])
    one, two = (train(loaded, tmp_path / str(count), data=tmp_path, workers=count) for count in (0, 1))
    assert load_model(one).weights == load_model(two).weights


def test_your_own_network_and_loss_train_and_their_model_runs_no_code(recipe, photo, tmp_path, monkeypatch):
    source = """
        import torch
        calls = []
        def net(width):
            return torch.nn.Sequential(torch.nn.Conv2d(3, width, 5, padding=2), torch.nn.Conv2d(width, 3, 1))
        def loss(output, target):
            calls.append(1)
            return (output - target).square().mean()
    """
    (tmp_path / "my_parts.py").write_text(textwrap.dedent(source))
    monkeypatch.syspath_prepend(tmp_path)
    import my_parts

    network = {"kind": "custom", "path": "my_parts:net", "arguments": {"width": 4}}
    changes = [{"network": network, "training": {"loss": {"my_parts:loss": 1}}}]
    model = train(load_recipe(recipe, changes), tmp_path / "named", data=tmp_path)
    assert len(my_parts.calls) == 12 and load_model(model).card.margin == 2
    monkeypatch.setattr(my_parts, "net", lambda **_: pytest.fail("the model file ran code"))
    with pytest.raises(unveil.ModelError, match="never runs code"):
        load_network(model)

    module = torch.nn.Conv2d(3, 3, 3, padding=1)
    loaded = load_recipe(recipe, [{"network": {"kind": "custom"}}])
    model = train(loaded, tmp_path / "handed", data=tmp_path, network=module)
    pixels = photo[:40, :50] / np.float32(255)
    expected = module(torch.from_numpy(pixels).permute(2, 0, 1)).permute(1, 2, 0).detach().clamp(0, 1)
    assert np.allclose(unveil.denoise(pixels, model, tile=16)[1:-1, 1:-1], expected[1:-1, 1:-1], atol=1e-5)
    with pytest.raises(unveil.RecipeError, match="cannot be imported"):
        train(load_recipe(recipe, ['training.loss={ "my_parts:lsos" = 1 }']), tmp_path / "x", data=tmp_path)


def test_a_model_for_grey_says_so_and_takes_each_colour_alone(cli, recipe, photo, tmp_path):
    changes = ["signal.channels=1", "network.measures=true"]
    model = train(load_recipe(recipe, changes), tmp_path / "run", data=tmp_path)
    assert json.loads(cli("models", "show", model, "--json").out)["signal"]["channels"] == 1
    pixels = photo[:50, :70]
    assert np.array_equal(unveil.denoise(pixels, model)[..., 1], unveil.denoise(pixels[..., 1], model))
