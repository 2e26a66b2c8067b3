"""The routes behind the page, over real HTTP."""

import io
import json
import signal
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode

import numpy as np
import pytest
from PIL import Image

import unveil
from unveil.images import Metadata, Photo, encode_photo, encode_pixels, output_format
from unveil.images.orientation import upright
from unveil.images.photo import plain_frame

PIXELS = np.random.default_rng(0).normal(128, 12, (400, 500, 3)).astype(np.uint8)


def ask(server, method, path, body=None, headers=None, **query):
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=120)) as connection:
        connection.request(method, f"{path}?{urlencode(query)}", body, headers or {})
        response = connection.getresponse()
        response.body = response.read()
        return response


def upload(server, data, name="a.png"):
    return "/api/photos/" + json.loads(ask(server, "POST", "/api/photos", data, name=name).body)["key"]


def model(server, name):
    return [one["name"] for one in json.loads(ask(server, "GET", "/api/setup").body)["models"]].index(name)


@pytest.mark.parametrize("orientation", [1, 6, 7])
def test_a_tile_is_the_librarys_result_upright(server, orientation):
    photo = Photo("new", (plain_frame(PIXELS, metadata=Metadata(orientation=orientation)),))
    path = upload(server, encode_photo(photo, output_format("png"))[0])
    view = {"model": model(server, "fast"), "bottom": 2, "right": 2}
    ask(server, "GET", f"{path}/after", row=0, column=1, **view | {"bottom": 1})
    for side, whole, tolerance in (("before", PIXELS, 0), ("after", unveil.denoise(PIXELS, "fast"), 2)):
        tile = Image.open(io.BytesIO(ask(server, "GET", f"{path}/{side}", row=1, column=0, **view).body))
        assert (
            np.abs(np.asarray(tile).astype(int) - upright(whole, orientation)[256:, :256]).max() <= tolerance
        )


@pytest.mark.parametrize("dtype", ["u1", "u2", "f2"])
def test_any_kind_of_picture_can_be_shown_small(server, dtype):
    path = upload(server, encode_pixels(np.ones((3, 257, 2), dtype), ".tif"), "a.tif")
    tile = ask(server, "GET", f"{path}/after", model=model(server, "fast"), row=0, column=1, shrink=32)
    assert Image.open(io.BytesIO(tile.body)).size == (1, 1)
    assert Image.open(io.BytesIO(ask(server, "GET", f"{path}/overview").body)).size == (257, 3)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "elsewhere.test"},
        {"Origin": "http://elsewhere.test"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ],
    ids=str,
)
def test_other_hosts_and_origins_are_refused(server, headers):
    assert ask(server, "GET", "/api/setup", headers=headers).status == 403
    assert ask(server, "POST", "/api/photos", b"", headers).status == 403


def test_an_upload_past_the_limit_is_refused_before_it_is_read(server):
    response = ask(server, "POST", "/api/photos", b"", {"Content-Length": str(10**9)}, name="big.tif")
    assert response.status == 413 and b"big.tif" in response.body


def test_wrong_requests_get_plain_errors(server):
    path = upload(server, encode_pixels(PIXELS[:9, :9], ".png"))
    for route, query in (
        ("after", {"model": 99, "row": 0, "column": 0}),
        ("after", {"model": 0, "row": 5, "column": 0}),
        ("before", {"row": 0, "column": 5}),
        ("after", {"model": "mine.unveil"}),
        ("export", {"model": 0, "strength": "nan"}),
        ("export", {"model": 0, "format": "exe"}),
    ):
        response = ask(server, "POST" if route == "export" else "GET", f"{path}/{route}", **query)
        assert response.status == 400 and json.loads(response.body)["error"]
    ask(server, "DELETE", path)
    assert ask(server, "GET", f"{path}/overview").status == 404


def test_a_name_stays_a_name_in_the_download(server):
    path = upload(server, encode_pixels(PIXELS[:9, :9], ".png"), '../x/é"\r\nA: b.png')
    response = ask(server, "POST", f"{path}/export", model=model(server, "fast"))
    assert response.headers["content-disposition"].endswith("''%C3%A9%22%0D%0AA%3A%20b_denoised.png")


def test_ctrl_c_stops_it_and_nothing_is_left(start_server, tmp_path):
    with start_server(tmp_path) as own:
        path = upload(own, encode_pixels(PIXELS.repeat(3, axis=0), ".tif"), "a.tif")
        assert ask(own, "POST", f"{path}/export", model=model(own, "fast")).status == 200
        own.process.send_signal(signal.SIGINT)
        assert "Traceback" not in own.process.communicate(timeout=60)[1]
    assert not list(tmp_path.iterdir())


def test_a_port_in_use_is_one_line(server, cli):
    result = cli("ui", "--no-browser", "--port", server.port)
    assert (result.code, len(result.err.splitlines())) == (2, 1)
