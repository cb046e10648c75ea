"""Reading large simulated files, beside a bare pandas call; and refusing files past the limits under a 2 GB cap.

python -m benchmarks.reading [long] [quoted] [matrix] [limits]
"""

import gzip
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from scipy.special import logit

from benchmarks.sizes import sized
from benchmarks.timing import children_seconds, cpu_seconds, peak_megabytes, print_header, print_row, scratch
from fimlreport.data.loading import load
from fimlreport.simulation.mechanisms import Lost, lose
from fimlreport.simulation.population import Population
from fimlreport.spec import Spec

RNG = np.random.default_rng(1)
CAP = 2 * 1024**3


def values(rows: int, columns: int) -> np.ndarray:
    drawn = Population(np.array([[10.0]]), np.array([[4.0]])).draw(rows * columns, RNG)
    return lose(drawn, [Lost([0], logit(0.1))], RNG).reshape(rows, columns).round(5)


def save(frame: pd.DataFrame, path: Path, quoting: str = "none") -> Path:
    pa.csv.write_csv(pa.Table.from_pandas(frame), path, pa.csv.WriteOptions(quoting_style=quoting))
    return path


def read_all(keys: dict[str, object]) -> None:
    """As far as a matrix of every outcome, and the ids."""
    dataset = load(spec := Spec.parse(keys))
    dataset.column("id", "id").labels()
    dataset.matrix(dataset.matching(spec.outcomes, "outcomes"))


def compare(label: str, path: Path, keys: dict[str, object]) -> None:
    ours, bare = cpu_seconds(lambda: read_all(keys)), cpu_seconds(lambda: pd.read_csv(path))
    memory = peak_megabytes(f"from benchmarks.reading import read_all; read_all({keys!r})")
    bare_memory = peak_megabytes(f"import pandas; pandas.read_csv({str(path)!r})")
    print_row(label, round(path.stat().st_size / 1e6), ours, bare, ours / bare, round(memory), round(bare_memory))


def tall(folder: Path, label: str, arm: str, quoting: str) -> None:
    frame = pd.DataFrame(values(sized(1_100_000, tiny=100), 22)).add_prefix("y")
    frame.insert(0, "arm", np.where(frame.index % 2, arm, "control"))
    frame.insert(0, "id", [f"P{number}" for number in frame.index])
    path = save(frame, folder / "tall.csv", quoting)
    del frame
    compare(label, path, {"data": str(path), "id": "id", "outcomes": "y*"})


def matrix(folder: Path) -> None:
    samples = [f"P{number}" for number in range(sized(1300, tiny=20))]
    genes = [f"G{number}" for number in range(sized(20_000, tiny=100))]
    sheet = save(pd.DataFrame({"id": samples}), folder / "samples.csv")
    for label, down, across in (("columns", genes, samples), ("rows", samples, genes)):
        frame = pd.DataFrame(values(len(down), len(across)), columns=across)
        frame.insert(0, "name", down)
        path = save(frame, folder / "rna.csv")
        keys = {"data": str(sheet), "id": "id", "layers": {"rna": str(path)}, "outcomes": "rna"}
        compare(f"20,000 features, samples in {label}", path, keys)


def limits(folder: Path) -> None:
    import openpyxl

    with (folder / "large.csv").open("wb") as file:
        file.truncate(3 * 10**9)
    block = b"1,2,3,4\n" * 10**6
    (folder / "large.csv.gz").write_bytes(gzip.compress(block) * 400)
    with (folder / "cells.csv").open("wb") as file:
        file.writelines([block] * 120)
    (folder / "wide.csv").write_text(
        ",".join(f"y{number}" for number in range(300_000)) + "\n" + "1," * 299_999 + "1\n"
    )
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1000000"] = "y", 1
    book.save(folder / "far.xlsx")
    print_header("file", "CPU s, with start-up", "message")
    for name in ("large.csv", "large.csv.gz", "cells.csv", "wide.csv", "far.xlsx"):
        start = children_seconds()
        done = subprocess.run(
            [sys.executable, "-m", "fimlreport", "fit", folder / name, "--outcomes", "y"],
            capture_output=True,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP)),
        )
        print_row(name, children_seconds() - start, f"exit {done.returncode}: {done.stderr.split('. ')[0]}")


def main(parts: list[str]) -> None:
    with scratch() as name:
        print_header("file", "MB", "CPU s", "pandas s", "ratio", "peak MB", "pandas MB")
        if "long" in parts:
            tall(Path(name), "1.1 million rows", "drug", "none")
        if "quoted" in parts:
            tall(Path(name), "the same, quoted and not ASCII", "10 µg, daily", "needed")
        if "matrix" in parts:
            matrix(Path(name))
        if "limits" in parts:
            limits(Path(name))


if __name__ == "__main__":
    main(sys.argv[1:] or ["long", "quoted", "matrix", "limits"])
