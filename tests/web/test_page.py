"""The page in headless Chromium, judged by what is on the screen."""

import io
import runpy
import shutil

import numpy as np
import pytest
from PIL import Image

import unveil

webdriver = pytest.importorskip("selenium.webdriver")

NAME = "<img src=x> & 夜.jpg"


class Page:
    def __init__(self, driver):
        self.driver = driver

    def __getitem__(self, selector):
        return self.driver.find_element("css selector", selector)

    def wait(self, condition):
        from selenium.webdriver.support.wait import WebDriverWait

        return WebDriverWait(self.driver, 90, 0.05).until(lambda _: condition())

    def settle(self):
        self.driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")
        self.wait(lambda: self["#view"].get_attribute("aria-busy") == "false")

    def noise(self):
        """The spread of the pixels in a patch on each side of the canvas's centre."""
        self.settle()
        shot = np.asarray(Image.open(io.BytesIO(self["#view"].screenshot_as_png)).convert("RGB"))
        row, column = shot.shape[0] // 2, shot.shape[1] // 2
        return [shot[row - 99 : row - 40, left : left + 60].std() for left in (column - 120, column + 60)]

    def drag(self, selector, right):
        webdriver.ActionChains(self.driver).drag_and_drop_by_offset(self[selector], right, 0).perform()


@pytest.fixture(scope="module")
def driver(pytestconfig):
    if not shutil.which("chromium") or not shutil.which("chromedriver"):
        pytest.skip("chromium and chromedriver are not installed")
    with runpy.run_path(pytestconfig.rootpath / "benchmarks/page.py")["browser"]("1100,800") as running:
        yield running


@pytest.fixture
def page(driver, server, tmp_path):
    """The page, with one noisy grey photo open under `fast`."""
    pixels = np.random.default_rng(0).normal(128, 12, (900, 1100, 3)).astype(np.uint8)
    (exif := Image.Exif()).update({271: "Acme", 274: 6})
    Image.fromarray(pixels).save(tmp_path / NAME, quality=95, exif=exif)
    driver.get(server.url)
    page = Page(driver)
    page.wait(lambda: page["#model option"])
    driver.find_element("xpath", "//option[.='fast']").click()
    page["#files"].send_keys(str(tmp_path / NAME))
    page.wait(lambda: page["#photos b"])
    return page


def test_divider_and_strength_change_the_picture_without_the_server(page):
    before, after = page.noise()
    assert after < 0.8 * before
    requests = "return performance.getEntriesByType('resource').map((entry) => entry.name)"

    def asked(side):
        return sum(f"/{side}?" in name for name in page.driver.execute_script(requests))

    page.wait(lambda: asked("after") == asked("before"))  # the results behind the divider come unasked
    loaded = page.driver.execute_script(requests)

    page["#strength"].send_keys(webdriver.Keys.HOME)
    assert page.noise()[1] == pytest.approx(before, rel=0.15)
    page["#strength"].send_keys(webdriver.Keys.END)
    page.drag("#divider", -200)
    assert max(page.noise()) < 0.8 * before

    assert page.driver.execute_script(requests) == loaded
    assert all(name.startswith(page.driver.current_url) for name in loaded)
    assert not page.driver.get_log("browser")


def test_zoom_and_pan(page):
    page.settle()
    assert page["#zoom"].text == "100%"
    page["#zoom-in"].click()
    page.settle()
    assert page["#zoom"].text == "200%"
    unmoved = page["#map"].screenshot_as_png
    actions = webdriver.ActionChains(page.driver).move_to_element_with_offset(page["#view"], 99, 0)
    actions.click_and_hold().move_by_offset(150, 0).release().perform()
    page.settle()
    assert page["#map"].screenshot_as_png != unmoved
    page["#fit"].click()
    page.settle()
    assert page["#zoom"].text == f"{page['#view'].size['height'] / 1100:.0%}"


def test_the_download_is_the_file_that_the_library_writes(page, tmp_path, monkeypatch):
    monkeypatch.setenv("UNVEIL_CACHE", str(tmp_path / "cache"))
    saved = tmp_path / "saved"
    page.driver.execute_cdp_cmd(
        "Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(saved)}
    )
    page["#strength"].send_keys(webdriver.Keys.LEFT * 30)
    page["#download"].click()
    (path,) = page.wait(lambda: list(saved.glob("*_denoised.jpg")))
    assert path.read_bytes() == unveil.denoise_file(tmp_path / NAME, model="fast", strength=0.7).read_bytes()
    assert Image.open(path).getexif()[271] == "Acme"


def test_names_stay_text_and_a_dropped_file_that_is_no_photo_is_explained(page):
    page.driver.execute_script(
        """const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File(["words"], "<i>notes.jpg"));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));"""
    )
    assert page.wait(lambda: page["#messages .error"]).text.startswith("<i>notes.jpg: is not an image")
    assert page["#photos b"].text == NAME
    assert not page.driver.find_elements("css selector", "#photos img, #messages i")
    page["#photos .close"].click()
    assert page["#welcome"].is_displayed()
