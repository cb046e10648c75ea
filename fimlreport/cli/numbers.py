"""What `fimlreport fit` prints, and a way to make the files that it may write."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from fimlreport.data.spec import Spec

if TYPE_CHECKING:
    from fimlreport.display.blocks import Block

Progress = Callable[[str, float], None]
Numbers = tuple[str, Callable[[], dict[str, bytes]]]


def _text(blocks: "Iterable[Block]") -> str:
    from fimlreport.display.plain import to_text

    return "\n\n".join(filter(None, map(to_text, blocks)))


def study_numbers(spec: Spec, progress: Progress) -> Numbers:
    from fimlreport.api.study import Study
    from fimlreport.display.sections.brief import comparison

    study = Study(**spec.keys())
    for place, method in enumerate(study.analysis.methods, 1):
        progress(method, place / (len(study.analysis.methods) + 2))
        study.analysis.attempted(method)
    progress("Diagnostics", 0.85)
    return _text(comparison(study.analysis)), study.table_files


def screen_numbers(spec: Spec, progress: Progress, running: dict[str, Any]) -> Numbers:
    from fimlreport.api.screen import Screen
    from fimlreport.display.sections.screen.summary import brief

    screen = Screen(**spec.keys(), **running, progress=progress)
    return _text(brief(screen.screening)), screen.table_files
