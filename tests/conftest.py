import os
import shutil
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def command():
    """Run the command line as a user would, and return the finished process."""

    def run(*arguments, cwd=None):
        call = [sys.executable, "-m", "fimlreport", *map(str, arguments)]
        return subprocess.run(call, capture_output=True, text=True, cwd=cwd, timeout=300)

    return run


@pytest.fixture
def browser():
    """Chromium from PATH. CI must have it; elsewhere the browser tests are skipped without it."""
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        chromium = playwright.chromium.launch(executable_path=path, args=flags)
        yield chromium
        chromium.close()
