import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def commit_seed():
    """The hash of the commit's tree, so that each change draws other pairs of features. Outside git it is 0."""
    root = Path(__file__).parents[1]
    if not ((root / ".git").exists() and shutil.which("git")):
        return "0"
    call = ["git", "rev-parse", "HEAD^{tree}"]
    return subprocess.run(call, capture_output=True, text=True, cwd=root).stdout[:12] or "0"


def pytest_configure():
    # The workers of xdist start after this and inherit the environment, so all of them draw the same pairs.
    os.environ["PAIRS_SEED"] = os.environ.get("PAIRS_SEED") or commit_seed()


def pytest_report_header():
    return f"pairs of features: PAIRS_SEED={os.environ['PAIRS_SEED']} repeats this draw"


@pytest.fixture(scope="session")
def command():
    """Run the command line as a user would, and return the finished process."""

    def run(*arguments, cwd=None):
        call = [sys.executable, "-m", "fimlreport", *map(str, arguments)]
        return subprocess.run(call, capture_output=True, text=True, cwd=cwd, timeout=300)

    return run


def browser_on_path(*names):
    """CI must have each browser; elsewhere a browser's tests are skipped without it."""
    for name in names:
        if path := shutil.which(name):
            return path
    if os.environ.get("CI"):
        pytest.fail(f"{names[0]} is not on PATH")
    pytest.skip(f"{names[0]} is not on PATH")


@pytest.fixture
def browser():
    """Chromium from PATH, driven by Playwright."""
    from playwright.sync_api import sync_playwright

    path = browser_on_path("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        chromium = playwright.chromium.launch(executable_path=path, args=flags)
        yield chromium
        chromium.close()


@pytest.fixture
def firefox(tmp_path_factory):
    """Firefox from PATH, driven by Marionette, since Playwright drives only its own build of Firefox.

    `find_element` waits up to a minute for its element. Downloads go to the folder `firefox.downloads`.
    """
    from marionette_driver.marionette import Marionette

    path = browser_on_path("firefox-esr", "firefox")
    workspace = tmp_path_factory.mktemp("firefox")
    downloads = tmp_path_factory.mktemp("downloads")
    preferences = {"browser.download.folderList": 2, "browser.download.dir": str(downloads)}
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    client = Marionette(
        bin=path,
        port=port,
        headless=True,
        prefs=preferences,
        workspace=str(workspace),
        gecko_log=str(workspace / "gecko.log"),
    )
    client.start_session()
    client.timeout.implicit = 60
    client.downloads = downloads
    yield client
    client.quit(in_app=False)
    client.cleanup()
