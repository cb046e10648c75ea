"""The commands."""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from fimlreport.cli.flags import StudyFile, study_spec, with_study_flags
from fimlreport.cli.lab import lab
from fimlreport.cli.looking_ahead import next_assays, plan
from fimlreport.cli.output import say
from fimlreport.cli.progress import progress_bar
from fimlreport.errors import InputError, command_line
from fimlreport.spec import Spec
from fimlreport.version import __version__

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
Folder = Annotated[Path, typer.Option("--out", "-o", help="The folder to write into.")]
Jobs = Annotated[int, typer.Option(help="How many processes share a screen; -1 for one on each core.")]
Scheduler = Annotated[str | None, typer.Option(help="Send a screen to this Dask scheduler.", metavar="ADDRESS")]


def _show_version(asked: bool) -> None:
    if asked:
        say(f"fimlreport {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Full-information maximum likelihood for studies with missing values, in one shareable report.

    \b
    To see a report:     fimlreport demo
    For your own table:  fimlreport init data.csv
                         fimlreport run study.yaml
    For a command:       fimlreport run --help
    """


@app.command()
def demo(
    name: Annotated[
        str,
        typer.Argument(help="layers (a few assays), longitudinal (a trial with dropout) or screen (many features)."),
    ] = "layers",
    out: Folder = Path("demo"),
) -> None:
    """Simulate an example study and make its report."""
    from fimlreport.report.demo import make_demo

    with progress_bar() as progress:
        remarks = make_demo(name, out, progress)
    _say_reported(out, remarks)


@app.command()
@with_study_flags
def run(
    file: StudyFile,
    out: Folder = Path("out"),
    template: Annotated[
        Path | None, typer.Option(help="A notebook to run in place of the usual one: an edited report.ipynb.")
    ] = None,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    **keys: Any,
) -> None:
    """Analyse a study, and write report.html and the tables.

    Each key of the study file is also an option, which overrides it. Give lists as a,b and mappings as quoted YAML.

    \b
    fimlreport run study.yaml -o out
    fimlreport run data.csv --outcomes rna,protein --predictors arm,age
    fimlreport run study.yaml --transform "{protein: log2}"
    """
    from fimlreport.report.run import make_report

    spec, source = study_spec(file, keys)
    running = _running(spec, jobs, scheduler)
    with progress_bar() as progress:
        remarks = make_report(spec, out, template=template, source=source, progress=progress, **running)
    _say_reported(out, remarks)


def _running(spec: Spec, jobs: int, scheduler: str | None) -> dict[str, Any]:
    if not spec.screen and (jobs != 1 or scheduler):
        raise InputError("--jobs and --scheduler share out the features of a screen. Add --screen, or leave them out.")
    return {"jobs": jobs, "scheduler": scheduler}


def _say_reported(out: Path, remarks: list[str]) -> None:
    notes = json.loads((out / "results.json").read_bytes())["notes"]
    for line in (*(f"Warning: {note['message']}" for note in notes if note["level"] == "warning"), *remarks):
        say(line)
    say(f"Wrote {out / 'report.html'}")


@app.command()
@with_study_flags
def fit(
    file: StudyFile,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="Also write the tables into this folder.")] = None,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    **keys: Any,
) -> None:
    """Print the estimates of each method, with no report.

    It is quicker than 'run', and takes the same options for the study.

    \b
    fimlreport fit study.yaml
    fimlreport fit data.csv --outcomes rna,protein --predictors arm -o out
    """
    from fimlreport.cli.numbers import screen_numbers, study_numbers
    from fimlreport.report import checkpoints
    from fimlreport.report.folder import OutputFolder, table_names

    spec, source = study_spec(file, keys)
    running = _running(spec, jobs, scheduler) | {"checkpoints": out and out / checkpoints.FOLDER}
    with OutputFolder(out).reserved(table_names(spec)) if out else nullcontext() as folder, progress_bar() as progress:
        progress("Reading the data", 0)
        text, files = screen_numbers(spec, progress, running) if spec.screen else study_numbers(spec, progress)
        remarks = folder.publish(files() | folder.resolved_study(spec, source)) if folder else []
        if out and spec.screen:
            checkpoints.clear(out)
    say("\n".join([text, *remarks]))


@app.command()
def init(
    table: Annotated[
        Path, typer.Argument(help="Your data: CSV, TSV, Parquet, Excel, SPSS, Stata or SAS.", show_default=False)
    ],
    out: Annotated[Path, typer.Option("--out", "-o", help="The study file to write.")] = Path("study.yaml"),
) -> None:
    """Propose a study file from a table's columns.

    A study file says which columns are outcomes, predictors and visits. Check it, then give it to 'run'. No file is
    replaced.
    """
    from fimlreport.data.proposal import write_proposal

    questions: list[str] = []
    written = write_proposal(table, out, questions.append)
    say(f"Wrote {written}. Check each column's role in it{', and:' if questions else '.'}")
    for question in questions:
        say(f"- {question}")
    say(f"Then: {command_line(['fimlreport', 'run', str(written)])}")


app.command(context_settings={"ignore_unknown_options": True})(lab)
app.command()(plan)
app.command("next")(next_assays)
