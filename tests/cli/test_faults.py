import os
import signal
import sys
import tempfile
from functools import partial
from pathlib import Path

import pytest

from tests.cli.bench import AWKWARD, Bench, ended, eventually, press_ctrl_c
from tests.screens import screen_table

RUN = ("run", "study.yaml", "-o", "out", "--template", "mine.ipynb")
INTERRUPTED = (130, "Interrupted. No file is half written.\n")
FROM_PYTHON = """
import fimlreport, pandas
try:
    fimlreport.Study(pandas.read_csv("data.csv"), outcomes="y1").report("out", "mine.ipynb")
except KeyboardInterrupt:
    raise SystemExit(7)
"""


@pytest.fixture
def bench(tmp_path):
    """Every path is awkward. The temporary one is short, to have room for the kernel's sockets."""
    (tmp_path / AWKWARD).mkdir()
    with tempfile.TemporaryDirectory(prefix=AWKWARD) as temporary:
        yield (made := Bench(tmp_path / AWKWARD, Path(temporary)))
        for process in made.processes():
            process.kill()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_run_keeps_others_out_until_it_is_stopped(bench, stop):
    process, _ = bench.stalled(*RUN)
    status, said = bench.run(
        *{signal.SIGINT: RUN, signal.SIGTERM: ("demo",)}.get(stop, ("fit", "study.yaml")), "-o", "out"
    )
    assert (status, "Another run is writing into" in said) == (1, True)
    os.killpg(process.pid, stop)
    assert ended(process) == INTERRUPTED
    bench.assert_nothing_left()


def test_ctrl_c_reaches_a_python_caller_as_itself(bench):
    process, _ = bench.stalled(python=(sys.executable, "-c", FROM_PYTHON))
    press_ctrl_c(process)
    assert ended(process) == (7, "")
    bench.assert_nothing_left()


def test_a_caller_that_is_killed_leaves_no_copy_of_the_data_and_blocks_no_later_run(bench):
    process, _ = bench.stalled(python=(sys.executable, "-c", FROM_PYTHON))
    assert list(bench.temporary.glob("*/table.pickle"))
    process.kill()
    ended(process)
    bench.assert_nothing_left(but=[".fimlreport.lock"])
    assert bench.run("fit", "study.yaml", "-o", "out") == (0, "")
    assert [name for name in bench.results() if name.startswith(".")] == [".fimlreport.json"]


@pytest.mark.parametrize("starting", [True, False])
def test_a_killed_kernel(bench, starting):
    if starting:
        bench.template("pass")
        process = bench.start(*RUN)
        kernel = eventually(lambda: [each.pid for each in bench.processes() if "-P" in each.cmdline()])[0]
    else:
        process, kernel = bench.stalled(*RUN)
    os.kill(kernel, signal.SIGKILL)
    status, said = ended(process)
    assert (status, said.startswith("Error: The notebook's kernel died"), said.count("\n")) == (1, True, 1)
    bench.assert_nothing_left()


@pytest.mark.parametrize(
    ("module", "how"),
    [
        ("typer", "stop()"),
        ("papermill", "stop()"),  # the kernel has started
        ("yaml", "Finalised(); [time.sleep(0.05) for _ in range(12_000)]"),
        ("yaml", "disguised()"),
    ],
)
def test_ctrl_c_during_an_import(bench, module, how):
    script = f"""
import signal, sys, time
def stop(*_):
    signal.raise_signal(signal.SIGINT)
class Finalised:
    __del__ = stop
def disguised():
    try:
        stop()
    except KeyboardInterrupt:
        raise ImportError from None
class Finder:
    def find_spec(name, *_):
        if name == {module!r}:
            {how}
sys.meta_path.insert(0, Finder)
from fimlreport.cli.main import main
main()
"""
    assert bench.run("demo", "-o", "out", python=(sys.executable, "-c", script)) == INTERRUPTED
    bench.assert_nothing_left()


@pytest.mark.parametrize("harm", ["ctrl-c", "parent", "worker"])
def test_a_screens_workers(bench, harm):
    screen_table(2500, n=20).to_csv(bench.folder / "wide.csv", index=False)
    keys = ("--outcomes", "rna.*,protein.*", "--predictors", "arm", "--screen", "--jobs", "2")
    process = bench.start("fit", "wide.csv", *keys, "-o", "out")

    def is_ready(each):
        """A worker whose Python has started, and so would answer Ctrl-C."""
        return "LokyProcess" in " ".join(each.cmdline()) and each.cpu_times().user > 0.05

    worker = eventually(lambda: [each for each in bench.processes() if is_ready(each)])[0]
    {"ctrl-c": partial(press_ctrl_c, process), "parent": process.kill, "worker": worker.kill}[harm]()
    status, said = ended(process)
    if harm == "ctrl-c":
        assert (status, said) == INTERRUPTED
    if harm == "worker":
        assert (status, said.startswith("Error: A worker process died"), said.count("\n")) == (1, True, 1)
    bench.assert_nothing_left(but=[".fimlreport-chunks", *[".fimlreport.lock"] * (harm == "parent")])


@pytest.mark.parametrize(
    ("arguments", "room", "place"),
    [
        (("fit", "study.yaml", "-o", "out"), 100, "into out"),
        (("next", "study.yaml", "-o", "out"), 100, "into out"),
        (("init", "data.csv", "-o", "out/new.yaml"), 100, "new.yaml"),
        (RUN, 100, "temporary folder"),  # the kernel cannot start
        (RUN, 800, "temporary folder"),  # it cannot hand over its tables
        (RUN, 5000, "into out"),
    ],
)
def test_a_disk_with_no_room(bench, arguments, room, place):
    """A limit on the size of files fails a write midway, as a full disk does, and needs no privilege."""
    bench.template("pass")
    status, said = bench.run(*arguments, room=room)
    assert (status, said.count("\n")) == (1, 1), said
    assert place in said
    assert "File too large" in said
    bench.assert_nothing_left()


@pytest.mark.parametrize("arguments", [("demo",), ("fit", "study.yaml"), ("init", "data.csv")])
def test_a_read_only_folder(bench, arguments):
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    bench.out.chmod(0o555)
    status, said = bench.run(*arguments, "-o", "out/new", python=(*unprivileged, sys.executable, "-m", "fimlreport"))
    bench.out.chmod(0o755)
    assert (status, said.startswith("Error: Cannot write"), said.count("\n")) == (2, True, 1)
    bench.assert_nothing_left()


@pytest.mark.parametrize("arguments", [("fit", "study.yaml"), ("plan", "--effect", "1", "--replicates", "100")])
def test_a_closed_pipe_is_no_fault(bench, arguments):
    reader, writer = os.pipe()
    os.close(reader)
    assert bench.run(*arguments, stdout=writer) == (0, "")
    os.close(writer)


def test_awkward_paths_everywhere(bench):
    (environment := bench.folder / "env").symlink_to(sys.prefix)
    (bench.folder / "data.csv").rename(bench.folder / f"{AWKWARD}.csv")
    python = (environment / Path(sys.executable).relative_to(sys.prefix), "-m", "fimlreport")
    bench.template("import sys; print(sys.executable)")
    assert bench.run("init", f"{AWKWARD}.csv", "-o", f"{AWKWARD}.yaml") == (0, "")
    assert bench.run("run", f"{AWKWARD}.yaml", "-o", AWKWARD, *RUN[-2:], python=python) == (0, "")
    assert "{env} [é]" in (bench.folder / AWKWARD / "report.html").read_text()
    assert bench.run("fit", f"{AWKWARD}/study.yaml", "--methods", "fiml") == (0, "")
    bench.assert_nothing_left()
