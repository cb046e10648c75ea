"""The commands that look ahead: to a future study, and to further assays in this one."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fimlreport.cli.flags import StudyFile, flags_of, study_spec, with_study_flags
from fimlreport.cli.output import say
from fimlreport.errors import InputError
from fimlreport.spec.planning import PlanOptions

if TYPE_CHECKING:
    from fimlreport.api.study import Study


def _study(file: Path, keys: dict[str, Any], **defaults: Any) -> "Study":
    from fimlreport.api.study import Study

    spec, _ = study_spec(file, keys)
    if spec.screen:
        raise InputError("This is worked out for one joint model, and not for a screen. Choose some of its features.")
    return Study(**defaults | spec.keys())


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
    from fimlreport.spec.study_file import is_study_file

    if pilot and not is_study_file(pilot):
        raise InputError(f"{pilot.name} is no study file. Write one for the pilot with 'fimlreport init'.")
    say(str(Plan(_study(pilot, {}) if pilot else None, **keys)))


@with_study_flags
def next_assays(
    file: StudyFile,
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder to write the list into.")] = Path("next"),
    **keys: Any,
) -> None:
    """Rank the missing assays by how much a rerun would help.

    The list that it writes holds participants' ids.
    """
    from fimlreport.display.spreadsheet import to_csv
    from fimlreport.report.folder import ASSAY_LIST, OutputFolder

    folder = OutputFolder(out)
    folder.check([ASSAY_LIST])
    view = _study(file, keys, measure_next={}).measure_next()
    remarks = folder.publish({ASSAY_LIST: to_csv(view.assays)})
    say("\n".join([f"{view}\n", *remarks, f"Wrote {out / ASSAY_LIST}, which names participants."]))
