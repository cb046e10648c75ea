"""What `fimlreport fit` prints, and a way to make the files that it may write."""

from collections.abc import Callable
from typing import Any

from fimlreport.progress import Progress
from fimlreport.spec import Spec

Numbers = tuple[str, Callable[[], dict[str, bytes]]]


def study_numbers(spec: Spec, progress: Progress) -> Numbers:
    from fimlreport.api.study import Study, run_methods
    from fimlreport.display.plain import all_to_text
    from fimlreport.display.sections.brief import comparison

    study = Study(**spec.keys())
    run_methods(study.analysis, progress)
    progress("Diagnostics", 0.85)
    return all_to_text(comparison(study.analysis)), study.table_files


def screen_numbers(spec: Spec, progress: Progress, running: dict[str, Any]) -> Numbers:
    from fimlreport.api.screen import Screen
    from fimlreport.display.plain import all_to_text
    from fimlreport.display.sections.screen.summary import brief

    screen = Screen(**spec.keys(), **running, progress=progress)
    return all_to_text(brief(screen.screening)), screen.table_files
