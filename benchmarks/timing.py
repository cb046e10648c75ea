"""Clocks, peers and tables for the benchmarks. Run each with OMP_NUM_THREADS=1."""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.sizes import is_tiny, sized

PEERS = Path(__file__).parent / "peers"
COMMAND = Path(sys.executable).with_name("fimlreport")


def cpu_seconds(job: Callable[[], object], budget: float = 2.0) -> float:
    """The least CPU time of several runs, as many as fit in `budget` seconds, and at least two."""
    times: list[float] = []
    while len(times) < sized(2, tiny=1) or (sum(times) < budget and len(times) < sized(200, tiny=1)):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def children_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def command_seconds(*commands: Sequence[object], runs: int = 3) -> float:
    """The least CPU time of running the commands one after another, with the processes that they start."""
    times = []
    for _ in range(sized(runs, tiny=1)):
        start = children_seconds()
        for command in commands:
            subprocess.run(list(map(str, command)), check=True, capture_output=True)
        times.append(children_seconds() - start)
    return min(times)


def peak_megabytes(code: str) -> float:
    """The peak resident memory of a fresh interpreter that runs `code`. Linux only."""
    probe = "print(next(line.split()[1] for line in open('/proc/self/status') if line.startswith('VmHWM')))"
    done = subprocess.run([sys.executable, "-c", f"{code}\n{probe}"], check=True, capture_output=True, text=True)
    return int(done.stdout.split()[-1]) / 1024


def run_r(script: str, *arguments: object) -> list[str] | None:
    """The words that a script in peers/ prints. R is $RSCRIPT or Rscript on PATH.

    Returns None without R, and in a tiny run, which must not depend on the packages that an R has.
    """
    rscript = os.environ.get("RSCRIPT") or shutil.which("Rscript")
    if rscript is None or is_tiny():
        return None
    call = [rscript, str(PEERS / script), *map(str, arguments)]
    return subprocess.run(call, check=True, stdout=subprocess.PIPE, text=True).stdout.split()


def scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="fimlreport-benchmark-")


def print_row(*cells: object) -> None:
    """One line of a Markdown table, with numbers to three digits."""
    texts = ("" if cell is None else f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def print_header(*names: str) -> None:
    print_row(*names)
    print("|" + "---|" * len(names))
