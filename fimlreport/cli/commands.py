"""The commands. Their docstrings are the text of --help."""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from fimlreport.cli.flags import flags_of, study_spec
from fimlreport.cli.lab import lab
from fimlreport.cli.output import progress_bar, say
from fimlreport.errors import InputError, command_line
from fimlreport.processes import Progress
from fimlreport.spec import Spec
from fimlreport.spec.planning import PlanOptions
from fimlreport.spec.study_file import is_study_file
from fimlreport.startup import preload, without_modules
from fimlreport.version import __version__

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
StudyFile = Annotated[
    Path, typer.Argument(help="A study file (.yaml), or a table with --outcomes.", show_default=False)
]
Folder = Annotated[Path, typer.Option("--out", "-o", help="The folder to write into.")]
Jobs = Annotated[int, typer.Option(help="How many processes share a screen; -1 for one on each core.")]
Scheduler = Annotated[str | None, typer.Option(help="Send a screen to this Dask scheduler.", metavar="ADDRESS")]
# jsonschema's grammar of web addresses and papermill's remote stores take over a second to load.
UNUSED_BY_REPORTS = ("rfc3987_syntax", "pyarrow.fs", "boto3", "gcsfs", "github")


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
        typer.Argument(
            help="layers (a few assays), longitudinal (a trial with dropout), cohort (actual days), "
            "proteomics (a raw export) or screen (several omics layers)."
        ),
    ] = "layers",
    out: Folder = Path("demo"),
) -> None:
    """Simulate an example study and make its report."""
    from fimlreport.report.demo import make_demo

    with progress_bar() as progress, without_modules(*UNUSED_BY_REPORTS):
        remarks = make_demo(name, out, progress)
    _say_reported(out, remarks)


@app.command()
@flags_of(Spec)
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
    with progress_bar() as progress, without_modules(*UNUSED_BY_REPORTS):
        remarks = make_report(spec, out, template=template, source=source, progress=progress, **running)
    _say_reported(out, remarks)
    if spec.word:
        say(f"Wrote {out / 'report.docx'}")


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
@flags_of(Spec)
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
    from fimlreport.report import checkpoints
    from fimlreport.report.folder import OutputFolder, table_names

    spec, source = study_spec(file, keys)
    running = _running(spec, jobs, scheduler) | {"checkpoints": out and out / checkpoints.FOLDER}
    with OutputFolder(out).reserved(table_names(spec)) if out else nullcontext() as folder, progress_bar() as progress:
        progress("Reading the data", 0)
        preload("fimlreport.api.study")
        text, study = _fit_screen(spec, progress, running) if spec.screen else _fit_study(spec, progress)
        remarks = folder.publish(study.table_files() | folder.resolved_study(spec, source)) if folder else []
        if out and spec.screen:
            checkpoints.clear(out)
    if spec.word:
        remarks.append("No Word file was written: it comes with the report, from 'fimlreport run'.")
    say("\n".join([text, *remarks]))


def _fit_study(spec: Spec, progress: Progress) -> tuple[str, Any]:
    from fimlreport.api.study import Study, run_methods
    from fimlreport.display.plain import all_to_text
    from fimlreport.display.sections import summary
    from fimlreport.display.sections.trend import summary as trend_summary

    study = Study(**spec.keys())
    run_methods(study.analysis, progress)
    progress("Diagnostics", 0.85)
    short_summary = trend_summary.short_summary if spec.trend else summary.short_summary
    return all_to_text(short_summary(study.analysis)), study


def _fit_screen(spec: Spec, progress: Progress, running: dict[str, Any]) -> tuple[str, Any]:
    from fimlreport.api.study import Screen
    from fimlreport.display.plain import all_to_text
    from fimlreport.display.sections.screen.summary import for_terminal

    screen = Screen(**spec.keys(), **running, progress=progress)
    return "\n".join([all_to_text(for_terminal(screen.screening)), *screen.private_remarks()]), screen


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


@app.command()
@flags_of(PlanOptions)
def plan(
    pilot: Annotated[Path | None, typer.Argument(help="A pilot's study file, to take the covariance from.")] = None,
    **keys: Any,
) -> None:
    """Work out the power or the sample size of a future study.

    It has two arms, and dropout or an expensive layer on a subset.
    For example: fimlreport plan --effect 0.5 --visits 4 --correlation 0.6 --dropout 0.3
    """
    from fimlreport.api.planning import Plan
    from fimlreport.api.study import Study

    if pilot and not is_study_file(pilot):
        raise InputError(f"{pilot.name} is no study file. Write one for the pilot with 'fimlreport init'.")
    say(str(Plan(Study(**_joint_keys(pilot, {})) if pilot else None, **keys)))


@app.command("next")
@flags_of(Spec)
def next_assays(
    file: StudyFile,
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder to write the list into.")] = Path("next"),
    **keys: Any,
) -> None:
    """Rank the missing assays by how much a rerun would help.

    The list that it writes holds participants' ids.
    """
    from fimlreport.api.study import Screen, Study
    from fimlreport.display.plain import all_to_text
    from fimlreport.display.sections.screen.borrowing import samples_to_send
    from fimlreport.display.spreadsheet import to_csv
    from fimlreport.report.folder import ASSAY_LIST, OutputFolder

    spec, _ = study_spec(file, keys)
    with OutputFolder(out).reserved([ASSAY_LIST]) as folder:
        if spec.screen:
            screen = Screen(**spec.keys())
            assays = screen.next_samples()
            text = all_to_text(samples_to_send(screen.screening, assays))
        else:
            view = Study(**{"measure_next": {}} | spec.keys()).measure_next()
            assays = view.assays
            text = str(view)
        remarks = folder.publish({ASSAY_LIST: to_csv(assays)}, standalone=[ASSAY_LIST])
    say("\n".join([f"{text}\n", *remarks, f"Wrote {out / ASSAY_LIST}, which names participants."]))


@app.command()
@flags_of(Spec)
def impute(
    file: StudyFile,
    layer: Annotated[str, typer.Argument(help="The layer to complete.", show_default=False)],
    copies: Annotated[int, typer.Option(min=1, max=1000, help="How many completed copies to draw.")] = 20,
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder to write them into.")] = Path("imputed"),
    **keys: Any,
) -> None:
    """Write completed copies of a screen's layer, as multiple imputations.

    Analyse each copy, and pool the results. The copies hold participants' ids and values.
    """
    from fimlreport.api.study import Screen
    from fimlreport.display.spreadsheet import to_csv
    from fimlreport.report.folder import OutputFolder

    spec, _ = study_spec(file, keys)
    if not spec.screen:
        raise InputError("This completes a layer of a screen. For a study, use Study.impute().to_csv() in Python.")
    names = [f"imputation_{number + 1}.csv" for number in range(copies)]
    with OutputFolder(out).reserved(names) as folder:
        files = dict(zip(names, map(to_csv, Screen(**spec.keys()).impute(layer, copies)), strict=True))
        remarks = folder.publish(files, standalone=names)
    say("\n".join([*remarks, f"Wrote {copies:,} completed copies of {layer} into {out}. They name participants."]))


def _joint_keys(file: Path, flags: dict[str, Any]) -> dict[str, Any]:
    """Return the keys of a study that has one joint model, and refuse a screen."""
    spec, _ = study_spec(file, flags)
    if spec.screen:
        raise InputError("This is worked out for one joint model, and not for a screen. Choose some of its features.")
    return spec.keys()
