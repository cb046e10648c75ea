"""The size of a screen's report, and the elapsed seconds until Chromium shows, searches and sorts its table.

python -m benchmarks.screen_page [FEATURES]

The screen has three layers and 60 samples. One layer loses low values and another whole samples, so five methods run.
"""

import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from benchmarks.screens import simulate
from fimlreport import Screen

REPEATS = 3
ACTIONS = {
    "search": "box.value = 'F12'; box.dispatchEvent(new Event('input'))",
    "clear the search": "box.value = ''; box.dispatchEvent(new Event('input'))",
    "sort by name": "table.querySelector('th button').click()",
    "open a feature": "table.querySelector('td button').click()",
}


def timings(page: Page, report: Path) -> dict[str, float]:
    page.goto(report.as_uri())
    seconds = {"open": page.wait_for_function("document.querySelector('.features') && performance.now()").json_value()}
    for name, action in ACTIONS.items():
        seconds[name] = page.evaluate(
            "() => { const table = document.querySelector('.features'), box = table.querySelector('input');"
            f" const start = performance.now(); {action}; document.body.offsetHeight;"
            " return performance.now() - start; }"
        )
    return {name: milliseconds / 1000 for name, milliseconds in seconds.items()}


def main(features: int = 20_000) -> None:
    simulated = simulate(features, 60, missing="low")
    simulated.values[1, :, :6] = float("nan")
    with tempfile.TemporaryDirectory() as folder:
        keys = simulated.keys("age") | simulated.write(Path(folder))
        report = Screen(**keys).report(Path(folder, "out"))
        with sync_playwright() as playwright:
            flags = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
            runs = [timings(browser.new_page(), report) for _ in range(REPEATS)]
        medians = [f"{statistics.median(run[name] for run in runs):.2f}" for name in runs[0]]
        print(f"| features | MB | {' | '.join(runs[0])} |\n{'|---' * (len(medians) + 2)}|")
        print(f"| {len(simulated.changed):,} | {report.stat().st_size / 1e6:.1f} | {' | '.join(medians)} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
