"""The explorer in JupyterLab and Chromium, from the user's input to the painted result, in elapsed milliseconds.

The last column is the kernel's CPU time, which a busy machine does not inflate.

python -m benchmarks.explorer [PARTICIPANTS OUTCOMES]
"""

import shutil
import statistics
import sys
from pathlib import Path
from typing import NamedTuple

import psutil
from playwright.sync_api import Locator, expect, sync_playwright

from benchmarks import workloads
from benchmarks.timing import print_header, print_row, scratch
from fimlreport import Study
from tests.explorer.jupyter import Hands, install_wheel, server, visit

# All on the page's own clock: act, wait until the target has changed and the explorer is idle, then until a frame
# with its images has been painted.
TIMED = """async (control, [value, target]) => {
  const part = () => document.querySelector(target), before = part().innerHTML, start = performance.now();
  const frame = () => new Promise(requestAnimationFrame);
  if (control.tagName === "SELECT") {
    control.selectedIndex = [...control.options].findIndex(option => option.text.replaceAll("\\u00a0", " ") === value);
    control.dispatchEvent(new Event("change", {bubbles: true}));
  } else if (control.tagName === "BUTTON") {
    control.click();
  } else {
    control.dispatchEvent(new KeyboardEvent("keydown", {key: value, bubbles: true}));
  }
  const isWorking = () => document.querySelector(".fiml-busy") || !part()?.textContent;
  while (isWorking() || part().innerHTML === before) await frame();
  await Promise.all([...part().querySelectorAll("img")].map(image => image.decode()));
  await frame();
  return performance.now() - start;
}"""
# Each makes a model that has not been seen, so that none is served from memory.
MODELS = [
    ("covariance", "compound symmetry"),
    ("covariance", "compound symmetry heterogeneous"),
    ("covariance", "factor"),
    ("likelihood", "ML"),
    ("covariance", "compound symmetry"),
    ("covariance", "unstructured"),
]


class Timing(NamedTuple):
    elapsed: float
    kernel: float


def kernel_milliseconds() -> float:
    kernels = (each for each in psutil.Process().children(recursive=True) if each.name().startswith("python"))
    return 1000 * sum(sum(each.cpu_times()[:2]) for each in kernels if "ipykernel_launcher" in each.cmdline())


def timed(control: Locator, value: str, target: str = ".fiml-content") -> Timing:
    control.page.wait_for_timeout(300)
    expect(control.page.locator(".fiml-content")).not_to_contain_text("is being fitted", timeout=300_000)
    before = kernel_milliseconds()
    elapsed = control.evaluate(TIMED, [value, target])
    return Timing(elapsed, kernel_milliseconds() - before)


def report(label: str, times: list[Timing]) -> None:
    elapsed, kernel = zip(*times, strict=True)
    print_row(label, len(times), round(statistics.median(elapsed)), round(max(elapsed)), round(statistics.mean(kernel)))


def measure(hands: Hands) -> None:
    def tab(title: str) -> Timing:
        return timed(hands.root.get_by_role("button", name=title, exact=True), "")

    def menu(key: str, value: str, target: str = ".fiml-content") -> Timing:
        return timed(hands.key(key).locator("select").last, value, target)

    hands.body.locator(".fiml-content p").first.wait_for()
    print_header("action", "times", "median ms", "slowest ms", "kernel's mean CPU ms")
    hands.fold("The model")
    report("change the model, on Summary", [menu(*change) for change in MODELS])
    report("change the focus, on Summary", [menu("focus", name) for name in workloads.PREDICTORS[1:]])
    report("open a tab", [tab(title) for title in ("Missingness", "Comparison", "Imputation", "Checks", "Sensitivity")])
    handle = hands.root.locator(".noUi-handle")
    report("move the delta slider", [timed(handle, "ArrowLeft", ".fiml-sentence") for _ in range(20)])
    report("change the model, on Sensitivity", [menu(*change, ".fiml-slider") for change in MODELS[:3]])


def main(participants: int = 500, outcomes: int = 6) -> None:
    with scratch() as name, sync_playwright() as playwright:
        folder = Path(name)
        workloads.layers(participants, outcomes).to_csv(folder / "data.csv", index=False)
        Study(folder / "data.csv", outcomes="y*", predictors=workloads.PREDICTORS).save(folder / "study.yaml")
        with server(["fimlreport", "lab", "study.yaml"], folder, folder, install_wheel(folder / "wheel")) as about:
            flags = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
            measure(Hands(visit(browser, about)))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
