import base64
import io
import json
import zipfile

import h5py
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import loadmat, savemat
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import unveil
from unveil.data.pairs import find_pairs
from unveil.images import write_pixels
from unveil.scoring.metrics import psnr, ssim

BLOCKS = np.random.default_rng(0).integers(256, size=(2, 3, 20, 24, 3), dtype=np.uint8)


@given(st.integers(7, 300), st.integers(7, 200), st.integers(2, 60))
def test_metrics_agree_with_scikit_image(photo, height, width, sigma):
    clean = photo[:height, :width]
    noisy = np.random.default_rng(0).normal(clean, sigma).clip(0, 255).astype(np.uint8)
    assert psnr(noisy, clean) == pytest.approx(peak_signal_noise_ratio(clean, noisy), abs=1e-4)
    assert np.isnan(psnr(noisy * np.nan, clean))
    assert ssim(noisy, clean) == pytest.approx(structural_similarity(clean, noisy, channel_axis=2), abs=1e-4)


def test_eval_gives_a_table_json_and_a_report_in_which_names_stay_text(cli, pairs, tmp_path):
    (pairs / "b").rename(pairs / "<b>&")
    result = cli(
        "eval",
        pairs,
        "--model",
        "fast",
        "--model",
        "robust",
        "--json",
        tmp_path / "s.json",
        "--report",
        tmp_path / "r.html",
    )
    scores, report = json.loads((tmp_path / "s.json").read_text()), (tmp_path / "r.html").read_text()
    assert len(scores["images"]) == 6 and set(scores["cameras"]) == {"a", "<b>&"}
    assert scores["overall"]["psnr"] == pytest.approx(np.mean([image["psnr"] for image in scores["images"]]))
    assert scores["other_models"][0]["overall"]["psnr"] > scores["overall"]["input_psnr"] + 3
    assert f"{scores['overall']['psnr']:.2f}" in result.out.splitlines()[-1]
    assert "<b>" not in report and "&lt;b&gt;" in report and report.count("data:image/png") == 6 * 7


def test_eval_takes_the_declaration_that_a_display_model_asks_for(cli, pairs):
    refusal = cli("eval", pairs, "--model", "toled")
    assert refusal.code == 1 and "--crop" in refusal.err
    assert "overall" in cli("eval", pairs, "--model", "toled", "--crop", "64,32", "--turn", 90).out


def test_sidds_own_folders_are_read(tmp_path):
    for kind, block in (("NOISY", BLOCKS[0, 0]), ("GT", BLOCKS[0, 1])):
        write_pixels(tmp_path / f"Data/0052_002_S6_01600_01000_5500_N/0052_{kind}_SRGB_010.PNG", block)
    (pair,) = find_pairs(tmp_path)
    assert pair.camera == "S6" and np.array_equal(pair.clean.load(), BLOCKS[0, 1])


@pytest.mark.parametrize("form", ["plain", "compressed", "hdf5"])
@pytest.mark.parametrize(
    "names", [("ValidationNoisyBlocksSrgb", "ValidationGtBlocksSrgb"), ("poled_val_display", "poled_val_gt")]
)
def test_matlab_stacks_are_read_picture_by_picture(tmp_path, form, names):
    for name, blocks in zip(names, (BLOCKS, ~BLOCKS), strict=True):
        path = tmp_path / f"{name}.mat"
        if form == "hdf5":
            with h5py.File(path, "w", userblock_size=512) as file:
                file[name] = blocks.T
            with path.open("r+b") as file:
                file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
        else:
            savemat(path, {"other": 1, name: blocks}, do_compression=form == "compressed")
    found = find_pairs(tmp_path)
    assert np.array_equal([pair.degraded.load() for pair in found], BLOCKS.reshape(6, 20, 24, 3))
    assert np.array_equal(found[4].clean.load(), ~BLOCKS[1, 1])


def test_submissions_hold_the_models_output_in_order(cli, tmp_path):
    savemat(tmp_path / "blocks.mat", {"BenchmarkNoisyBlocksSrgb": BLOCKS})
    for kind in ("csv", "mat", "zip"):
        output = ("-o", tmp_path / f"out.{kind}")
        assert cli("submit", tmp_path / "blocks.mat", "--model", "fast", *output).code == 0
    expected = unveil.denoise(BLOCKS[1, 0], "fast")
    assert (tmp_path / "out.csv").read_bytes().split()[4] == b"3," + base64.b64encode(expected.tobytes())
    assert np.array_equal(loadmat(tmp_path / "out.mat")["DenoisedBlocksSrgb"][1, 0], expected)
    with zipfile.ZipFile(tmp_path / "out.zip") as archive:
        assert np.array_equal(loadmat(io.BytesIO(archive.read("results.mat")))["results"][1, 0], expected)
        lines = dict(line.split(": ", 1) for line in archive.read("readme.txt").decode().splitlines())
    assert list(lines) == ["Runtime (seconds / megapixel)", "CPU[1] / GPU[0]", "Method", "Other description"]
    assert float(lines["Runtime (seconds / megapixel)"]) > 0 and lines["Method"] == "1"
    assert lines["CPU[1] / GPU[0]"] == str(int(not torch.accelerator.is_available()))


@pytest.mark.parametrize(
    ("model", "folder", "least"),
    [
        ("fast", "sidd", 35.9),
        ("fast", "cc15", 37.75),
        ("fast", "polyu", 38.0),
        ("robust", "sidd", 36.2),
        ("robust", "cc15", 38.2),
        ("robust", "polyu", 38.2),
        ("poled", "poled", 31.3),
        ("toled", "toled", 36.4),
    ],
)
def test_shipped_models_keep_their_quality(cli, data, tmp_path, model, folder, least):
    assert cli("eval", data / "test" / folder, "--model", model, "--json", tmp_path / "s.json").code == 0
    scores = json.loads((tmp_path / "s.json").read_text())
    assert scores["overall"]["psnr"] >= least
    assert all(image["psnr"] > image["input_psnr"] for image in scores["images"])
