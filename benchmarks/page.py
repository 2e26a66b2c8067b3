"""Time the page in headless Chromium: from choosing a 24 MP JPEG until its visible part is denoised.

python page.py PHOTO [SCREENSHOT]
"""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from selenium import webdriver

# The page stamps the time itself, as asking it again and again would take a core from the server.
WAIT = """const done = arguments[0], view = document.getElementById("view");
new MutationObserver(() => view.ariaBusy === "false" && done([view.width, view.height]))
  .observe(view, { attributes: true });"""
FLAGS = "headless disable-gpu disable-quic disable-sync no-first-run"
QUIET = "disable-background-networking disable-component-update"


def browser(window="1440,950"):
    """Headless Chromium that reaches only the loopback interface. The page's tests use it too."""
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = *FLAGS.split(), *QUIET.split(), f"window-size={window}", *["no-sandbox"] * (os.geteuid() == 0)
    for flag in (*flags, "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"):
        options.add_argument(f"--{flag}")
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


def first_view(photo, screenshot=None):
    command = [sys.executable, "-m", "unveil", "ui", "--no-browser"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server, browser() as driver:
        try:
            driver.get(re.search(r"http://\S+/", server.stderr.readline())[0])
            time.sleep(3)  # the browser's own start-up
            started = time.perf_counter()
            driver.find_element("id", "files").send_keys(str(Path(photo).resolve()))
            size = driver.execute_async_script(WAIT)
            seconds = time.perf_counter() - started
            if screenshot:
                driver.save_screenshot(screenshot)
        finally:
            server.terminate()
    return {"seconds": seconds, "size": size}


if __name__ == "__main__":
    print(json.dumps(first_view(*sys.argv[1:])))
