"""The commands."""

import json
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from fimlreport import __version__
from fimlreport.cli.flags import study_spec, with_study_flags
from fimlreport.cli.lab import lab
from fimlreport.cli.plan import next_assays, plan
from fimlreport.cli.progress import progress_bar
from fimlreport.data.spec import Spec
from fimlreport.errors import InputError, RunError, nearest
from fimlreport.notes import listed, printable

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
StudyFile = Annotated[
    Path, typer.Argument(help="A study file (.yaml), or a table with --outcomes.", show_default=False)
]
Folder = Annotated[Path, typer.Option("--out", "-o", help="The folder to write into.")]
Jobs = Annotated[int, typer.Option(help="The processes for a screen; -1 for one on each core.")]
Scheduler = Annotated[str | None, typer.Option(help="Send a screen to this Dask scheduler.", metavar="ADDRESS")]


def _say(text: str, error: bool = False) -> None:
    print(printable(text), file=sys.stderr if error else sys.stdout)


def _show_version(asked: bool) -> None:
    if asked:
        _say(f"fimlreport {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Full-information maximum likelihood for studies with missing values, in one shareable report."""


@app.command()
def demo(
    name: Annotated[str, typer.Argument(help="layers, longitudinal or screen.")] = "layers", out: Folder = Path("demo")
) -> None:
    """Simulate an example study and make its report."""
    from fimlreport.analysis.examples import EXAMPLES
    from fimlreport.report.demo import write_example

    if name not in EXAMPLES:
        raise InputError(f"There is no demo '{name}'; there are {listed(EXAMPLES)}.{nearest(name, EXAMPLES)}")
    study, remarks = write_example(EXAMPLES[name](), out)
    for remark in remarks:
        _say(remark)
    _report(*study_spec(study, {}), out, None)


@app.command()
@with_study_flags
def run(
    file: StudyFile,
    out: Folder = Path("out"),
    template: Annotated[Path | None, typer.Option(help="Your own copy of a notebook template.")] = None,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    **keys: Any,
) -> None:
    """Run the notebook, and write the HTML report and the tables.

    Each key of the study file is also a flag, which overrides it. Give lists as a,b and mappings as YAML.
    """
    spec, source = study_spec(file, keys)
    _report(spec, source, out, template, **_running(spec, jobs, scheduler))


def _running(spec: Spec, jobs: int, scheduler: str | None) -> dict[str, Any]:
    if not spec.screen and (jobs != 1 or scheduler):
        raise InputError("--jobs and --scheduler share out the features of a screen. Add --screen, or leave them out.")
    return {"jobs": jobs, "scheduler": scheduler}


def _report(spec: Spec, source: Path | None, out: Path, template: Path | None, **running: Any) -> None:
    from fimlreport.report.run import make_report

    with progress_bar() as progress:
        remarks = make_report(spec, out, template=template, source=source, progress=progress, **running)
    notes = json.loads((out / "results.json").read_bytes())["notes"]
    for line in (*(f"Warning: {note['message']}" for note in notes if note["level"] == "warning"), *remarks):
        _say(line)
    _say(f"Wrote {out / 'report.html'}")


@app.command()
@with_study_flags
def fit(
    file: StudyFile,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="Write the tables here.")] = None,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    **keys: Any,
) -> None:
    """Print the comparison of methods and the notes, with no notebook."""
    from fimlreport.cli.numbers import screen_numbers, study_numbers
    from fimlreport.report import checkpoints
    from fimlreport.report.folder import OutputFolder, table_names

    (spec, source), folder = study_spec(file, keys), out and OutputFolder(out)
    running = _running(spec, jobs, scheduler) | {"checkpoints": out and out / checkpoints.FOLDER}
    if folder:
        folder.check(table_names(spec))
    with progress_bar() as progress:
        progress("Reading the data", 0)
        text, files = screen_numbers(spec, progress, running) if spec.screen else study_numbers(spec, progress)
        remarks = folder.publish(files() | folder.resolved_study(spec, source)) if folder else []
    if out and spec.screen:
        checkpoints.clear(out)
    _say("\n".join([text, *remarks]))


@app.command()
def init(
    table: Annotated[Path, typer.Argument(help="The table to describe.", show_default=False)],
    out: Annotated[Path, typer.Option("--out", "-o", help="The study file to write.")] = Path("study.yaml"),
) -> None:
    """Write a commented study file from a table's columns."""
    from fimlreport.data.proposal import write_proposal

    _say(f"Wrote {write_proposal(table, out)}. Check each column's role in it, then: fimlreport run {out}")


app.command(context_settings={"ignore_unknown_options": True})(lab)


app.command()(plan)
app.command("next")(next_assays)


def main() -> None:
    """Exit status 2 for refused input, 1 for a run that failed, 130 for one that was interrupted."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app()
    except (InputError, RunError) as error:
        _say(f"Error: {error}", error=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
