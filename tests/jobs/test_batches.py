"""Which files a batch reads, what it names its outputs, and what it does when run again."""

import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from unveil.jobs.inputs import Input
from unveil.jobs.targets import Destination, choose_targets


def test_a_folder_keeps_its_shape_and_one_bad_file_stops_nothing(denoise, photos, listing):
    names = ["A.JPG", "b [1].png", "deep/er/夜 景.tiff"]
    photos(*(f"in/{name}" for name in names), "in/.hidden.png", "in/.cache/c.png")
    Path("in/notes.txt").write_text("not a photo")
    Path("in/bad [red]\n.jpg").write_bytes(Path("in/A.JPG").read_bytes()[:700])
    result = denoise("in", "-o", "out")
    assert (result.code, result.out, listing("out")) == (1, "", names)
    assert result.err.splitlines() == [
        "in/bad [red]\\n.jpg: the JPEG ends early, so the copy is incomplete. Copy it again.",
        "3 done, 0 skipped, 1 failed. Other files left alone: 1.",
    ]


@pytest.mark.parametrize(
    "arguments", [["."], [".", "-o", "out"], [".", "-o", ".", "--format", "tif"], ["*.png"]], ids=" ".join
)
def test_a_second_run_skips_and_does_not_feed_on_outputs(denoise, photos, listing, arguments):
    def run(*more):
        return denoise(*(sorted(Path().glob("*.png")) if arguments == ["*.png"] else arguments), *more)

    photos("a.png", "b.png")
    assert run().err.startswith("2 done")
    first = listing()
    assert run().err.startswith("0 done, 2 skipped, 0 failed")
    assert run("--overwrite").err.startswith("2 done, 0 skipped, 0 failed")
    assert listing() == first


def test_a_moved_folder_stays_finished_and_outputs_can_be_inputs(denoise, photos, listing):
    photos("in/a.png")
    denoise("in")
    shutil.move("in", "moved")
    assert denoise("moved").err.startswith("0 done, 1 skipped, 0 failed. Earlier outputs left alone: 1.")
    denoise("moved", "-o", "once")
    assert denoise("once", "-o", "twice").code == 0
    assert listing("twice") == ["a.png"]


@pytest.mark.parametrize("change", ["input", "output", "settings"])
def test_a_stale_output_never_passes_as_done(denoise, photos, change):
    photos("a.tif")
    denoise("a.tif")
    if change != "settings":
        path = Path("a.tif" if change == "input" else "a_denoised.tif")
        data, status = path.read_bytes(), path.stat()
        path.write_bytes(
            data[:-1] + b"\1" if change == "output" else data.replace(b"\x20\x1c\0\0", b"\x21\x1c\0\0")
        )
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    arguments = ["a.tif", "--strength", 0.5 if change == "settings" else 1]
    stale = Path("a_denoised.tif").read_bytes()
    refusal = denoise(*arguments)
    assert refusal.code == 1 and "--overwrite" in refusal.err
    assert Path("a_denoised.tif").read_bytes() == stale
    assert denoise(*arguments, "--overwrite").code == 0
    assert Path("a_denoised.tif").read_bytes() != stale


@pytest.mark.parametrize(
    "arguments",
    [
        ["a.png", "-o", "a.png"],
        ["a.png", "-o", "."],
        ["a.png", "-o", "link.png"],
        ["a.png", "a_denoised.png"],
        ["."],
    ],
    ids=" ".join,
)
def test_an_input_is_never_overwritten(denoise, photos, arguments):
    photos("a.png", "a_denoised.png")
    Path("link.png").symlink_to("a.png")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = denoise(*arguments, "--overwrite")
    assert result.code == 1 and "never overwritten" in result.err
    assert {path: path.read_bytes() for path in before} == before


def test_inputs_that_would_share_an_output_are_told_apart(denoise, photos, listing):
    photos("one/a.jpg", "one/a.tif", "one/b.jpg", "two/b.jpg", "two/c.jpg")
    assert denoise("one", "two", "one/a.jpg", "-o", "out", "--format", "png").code == 0
    assert listing("out") == ["a_jpg.png", "a_tif.png", "b_one.png", "b_two.png", "c.png"]


@given(
    st.sets(
        st.tuples(
            st.sampled_from(["x", "y", "z/x"]),
            st.sampled_from(["a", "A", "a_jpg", "a_x", "a_1"]),
            st.sampled_from([".jpg", ".JPG", ".nef", ".tif"]),
        ),
        max_size=30,
    ),
    st.sampled_from(
        [Destination(), Destination(folder=Path("out")), Destination(folder=Path("out"), suffix=".png")]
    ),
)
def test_no_two_inputs_share_an_output(names, destination):
    inputs = [Input(Path(folder, stem + suffix)) for folder, stem, suffix in sorted(names)]
    assert len({str(path).lower() for path in choose_targets(inputs, destination, "_denoised")}) == len(
        inputs
    )


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["missing.jpg"], 1, "missing.jpg: does not exist"),
        (["missing.jpg", "-o", "out/x.png"], 1, "missing.jpg: does not exist"),
        (["a.png", "-o", "b.png/out/x.png"], 1, "x.png: cannot be written"),
        (["a.png", "-o", "x.bmp"], 2, "not a format that unveil writes"),
        (["a.png", "--format", "dng"], 2, "not a format that unveil writes"),
        (["a.png", "-o", "x.jpg", "--format", "png"], 2, "just one of them"),
        (["a.png", "b.png", "-o", "x.png"], 2, "Name a folder"),
        (["a.png", "--strength", "2"], 2, "from 0 to 1"),
    ],
)
def test_a_mistake_gives_one_line_and_no_file(denoise, photos, arguments, code, cause):
    photos("a.png", "b.png")
    result = denoise(*arguments)
    assert (result.code, len(result.err.splitlines())) == (code, 1)
    assert cause in result.err
    assert sorted(map(str, Path().iterdir())) == ["a.png", "b.png"]


def test_a_folder_with_no_pictures_is_a_failure(denoise):
    Path("empty").mkdir()
    result = denoise("empty")
    assert result.code == 1 and "empty: holds no pictures" in result.err


def test_an_unusable_cache_is_told_once_and_stops_nothing(denoise, photos, monkeypatch):
    photos("a.png", "b.png")
    monkeypatch.setenv("UNVEIL_CACHE", "a.png/cache")
    result = denoise(".")
    assert (result.code, result.err.count("UNVEIL_CACHE")) == (0, 1)
