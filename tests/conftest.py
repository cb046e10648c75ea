import os
import shutil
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
