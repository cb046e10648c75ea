"""A real Jupyter server on loopback, run from the built wheel, and the explorer as its user's hands meet it."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

ROOT = Path(__file__).resolve().parents[2]


def install_wheel(folder):
    """Build the wheel and install it under `folder`. Returns an environment in which it comes first."""
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-deps", "--ignore-installed"]
    subprocess.run([*pip, "--prefix", folder, *folder.glob("*.whl")], check=True, capture_output=True)
    (package,) = folder.glob("**/fimlreport/__init__.py")
    return os.environ | {"PYTHONPATH": str(package.parents[1]), "JUPYTER_PATH": str(folder / "share" / "jupyter")}


@contextmanager
def server(arguments, folder, home, environment):
    """Run `python -m` with `arguments` in `folder`, and yield the server's own account of itself: its url and token."""
    names = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = environment | {name: str(home / name) for name in names}
    options = ["--no-browser", "--ip=127.0.0.1", "--allow-root", f"--port={20000 + os.getpid() % 10000}"]
    options += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]  # nothing reaches for the network
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    settings = home / "JUPYTER_CONFIG_DIR/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True, exist_ok=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    with (home / "server.log").open("w") as log:
        call = [sys.executable, "-m", *arguments, *options]
        process = subprocess.Popen(call, cwd=folder, env=environment, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 120
        about = home / "JUPYTER_RUNTIME_DIR" / f"jpserver-{process.pid}.json"
        while not (about.exists() and about.read_text().endswith("}")):
            assert process.poll() is None, (home / "server.log").read_text()
            assert time.monotonic() < deadline
            time.sleep(0.1)
        yield json.loads(about.read_text())
    finally:
        process.terminate()
        process.wait(60)


def visit(browser, about, path="lab"):
    page = browser.new_context(viewport={"width": 1440, "height": 900}).new_page()
    page.set_default_timeout(90_000)
    page.goto(f"{about['url']}{path}?token={about['token']}")
    return page


def ask(about, what):
    """Return the server's answer to a question of its API, such as 'api/kernels'."""
    request = Request(f"{about['url']}{what}", headers={"Authorization": f"token {about['token']}"})
    with build_opener(ProxyHandler({})).open(request) as answer:
        return json.load(answer)


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def right_click(page, file, entry):
    page.locator(".jp-DirListing-itemText").get_by_text(file, exact=True).click(button="right")
    page.locator(".lm-Menu-itemLabel").get_by_text(entry).click()


class Hands:
    def __init__(self, page):
        self.page, self.root = page, page.locator(".fiml-explorer:visible")
        self.body = self.root.locator(".fiml-body")

    def key(self, name):
        return self.root.locator(f".fiml-key-{name}:visible").first

    def fold(self, title):
        self.root.locator(".jupyter-widget-Collapse-header").get_by_text(title, exact=True).click()

    def choose_curve(self, label):
        """ipywidgets writes a label's spaces as no-break ones."""
        self.root.locator(".fiml-delta select").select_option(label=label.replace(" ", "\N{NO-BREAK SPACE}"))

    def remove(self, name, tag):
        self.key(name).locator(".jupyter-widget-tag").filter(has_text=tag).locator("i").click()

    def pick_file(self, *names):
        """Go down the open list of files, by these entries."""
        for name in names:
            self.root.locator(".fiml-picker select:visible").select_option(
                label=name.replace(" ", "\N{NO-BREAK SPACE}")
            )

    def press(self, text):
        self.root.get_by_role("button", name=text, exact=True).click()

    def drag_slider(self, share):
        """To this share of its length."""
        track = self.root.locator(".noUi-base").bounding_box()
        self.root.locator(".noUi-handle").hover()
        self.page.mouse.down()
        self.page.mouse.move(track["x"] + share * track["width"], track["y"], steps=4)
        self.page.mouse.up()
