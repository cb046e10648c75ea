"""What `fimlreport fit` prints, and a way to make the files that it may write."""

from collections.abc import Callable
from typing import Any

from fimlreport.data.spec import Spec

Progress = Callable[[str, float], None]
Numbers = tuple[str, Callable[[], dict[str, bytes]]]


def study_numbers(spec: Spec, progress: Progress) -> Numbers:
    from fimlreport.api.study import Study
    from fimlreport.display.plain import all_to_text
    from fimlreport.display.sections.brief import comparison

    study = Study(**spec.keys())
    for place, method in enumerate(study.analysis.methods, 1):
        progress(method, place / (len(study.analysis.methods) + 2))
        study.analysis.attempted(method)
    progress("Diagnostics", 0.85)
    return all_to_text(comparison(study.analysis)), study.table_files


def screen_numbers(spec: Spec, progress: Progress, running: dict[str, Any]) -> Numbers:
    from fimlreport.api.screen import Screen
    from fimlreport.display.plain import all_to_text
    from fimlreport.display.sections.screen.summary import brief

    screen = Screen(**spec.keys(), **running, progress=progress)
    return all_to_text(brief(screen.screening)), screen.table_files
