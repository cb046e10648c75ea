"""Whole commands, in CPU seconds, beside an empty notebook through the stock papermill and nbconvert.

python -m benchmarks.commands
"""

from pathlib import Path

import nbformat

from benchmarks import workloads
from benchmarks.sizes import sized
from benchmarks.timing import COMMAND, command_seconds, print_header, print_row, scratch
from fimlreport.simulation.examples import EXAMPLES


def main() -> None:
    with scratch() as name:
        folder = Path(name)
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
        nbformat.write(
            nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("pass")], metadata=kernel), folder / "in.ipynb"
        )
        papermill = [COMMAND.with_name("papermill"), folder / "in.ipynb", folder / "out.ipynb"]
        empty = command_seconds(
            papermill, [COMMAND.with_name("jupyter-nbconvert"), "--to", "html", folder / "out.ipynb"], runs=1
        )
        print_header("command", "seconds", "times the empty notebook")
        print_row("empty notebook", empty, 1)
        jobs = {"--help": [COMMAND, "--help"]}
        jobs |= {f"demo {demo}": [COMMAND, "demo", demo, "-o", folder / demo] for demo in EXAMPLES}
        for workload, shape in workloads.SHAPES.items():
            workloads.layers(*shape).to_csv(folder / f"{workload}.csv", index=False)
            study = [folder / f"{workload}.csv", "--outcomes", "y*", "--predictors", ",".join(workloads.PREDICTORS)]
            jobs |= {f"{verb} {workload}": [COMMAND, verb, *study, "-o", folder / workload] for verb in ("fit", "run")}
        for label, command in list(jobs.items())[-sized(len(jobs), tiny=2) :]:
            seconds = command_seconds(command, runs=1)
            print_row(label, seconds, seconds / empty)


if __name__ == "__main__":
    main()
