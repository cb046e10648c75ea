"""Time a screen beside a lavaan loop and limma: python -m benchmarks.screen [peers|growth|rates]...

lavaan runs in $RSCRIPT, and limma in Rscript on PATH if that one lacks it.
"""

import json
import os
import sys
import time
from pathlib import Path
from unittest.mock import patch

from benchmarks.screens import simulate
from benchmarks.timing import command_seconds, cpu_seconds, peak_megabytes, print_header, print_row, run_r, scratch
from fimlreport.api.study import Screen

FEATURES, PEOPLE = 20_000, 500


def _peer(name: str, folder: Path) -> float | None:
    words = run_r("screen.R", name, folder)
    if not words:
        with patch.dict(os.environ, RSCRIPT=""):
            words = run_r("screen.R", name, folder)
    return float(words[0]) if words else None


def _study_file(folder: Path, features: int) -> Path:
    study = simulate(features, PEOPLE)
    (file := folder / "study.yaml").write_text(json.dumps(study.write(folder) | study.keys("age") | {"screen": True}))
    return file


def _from_files(file: Path, command: str = "fit") -> tuple[float, float]:
    """The CPU seconds and peak megabytes of the command, start-up included."""
    call = ["fimlreport", command, str(file), "-o", str(file.parent / "out")]
    code = f"import sys\nfrom fimlreport.cli.commands import app\napp({call[1:]!r}, standalone_mode=False)"
    before = sum(os.times()[2:4])
    megabytes = peak_megabytes(code)
    return sum(os.times()[2:4]) - before, megabytes


def peers() -> None:
    print_header("job", "seconds", "peak MB", "peer", "its seconds", "ratio")
    with scratch() as name:
        file = _study_file(Path(name), FEATURES)
        (seconds, megabytes), each = _from_files(file), _peer("lavaan", Path(name))
        loop = each and each * FEATURES
        print_row(
            "3 layers, files to tables",
            seconds,
            round(megabytes),
            "lavaan",
            loop and round(loop),
            loop and loop / seconds,
        )
        study, limma = simulate(FEATURES, PEOPLE, 1), _peer("limma", Path(name))
        frame = study.frame()
        for what, keys in (("FIML", {"methods": ["fiml"]}), ("every method", {})):
            seconds = cpu_seconds(lambda keys=keys: Screen(frame, **study.keys("age"), **keys).estimates, 4)
            print_row(f"1 layer, in memory, {what}", seconds, None, "limma", limma, limma and limma / seconds)
        seconds = command_seconds([sys.executable, "-m", "fimlreport", "run", file, "-o", Path(name, "report")], runs=1)
        size = Path(name, "report", "report.html").stat().st_size / 1e6
        print_row(f"3 layers, files to a {size:.1f} MB report", seconds, None, None, None, None)


def growth() -> None:
    print_header("features", "seconds, files to tables", "peak MB", "seconds, in memory")
    for features in (FEATURES // 10, FEATURES):
        with scratch() as name:
            seconds, megabytes = _from_files(_study_file(Path(name), features))
        study = simulate(features, PEOPLE)
        frame, start = study.frame(), time.process_time()
        Screen(frame, **study.keys("age")).table_files()
        print_row(features, seconds, round(megabytes), time.process_time() - start)


def rates() -> None:
    """For studies too large to run here."""
    print_header("layers", "missing", "people", "features", "ns a value")
    for layers, missing, people, features in (
        (1, "chance", 5000, 4000),
        (3, "chance", 5000, 1000),
        (1, "low", 500, 10_000),
    ):
        study = simulate(features, people, layers, missing, seed=1)
        frame, start = study.frame(), time.process_time()
        Screen(frame, **study.keys("age")).table_files()
        print_row(layers, missing, people, features, 1e9 * (time.process_time() - start) / study.values.size)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("peers", "growth", "rates"):
        {"peers": peers, "growth": growth, "rates": rates}[part]()
