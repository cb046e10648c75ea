"""Results bound to the blocks that show them, so that a notebook displays tables and figures."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Generic, TypeVar, cast

from fimlreport.analysis.study import Analysis
from fimlreport.disclosure.study import shown
from fimlreport.display.blocks import Block, Notes
from fimlreport.display.plain import all_to_text
from fimlreport.errors import InputError
from fimlreport.notes import warning

if TYPE_CHECKING:
    from fimlreport.screening.analysis import Screening

Source = TypeVar("Source", bound="Analysis | Screening")


class Displayable(ABC):
    """A result that shows itself in a notebook, and prints as text."""

    _if_empty = "This section does not apply to the study."  # a notebook shows nothing, so a report leaves it out

    @abstractmethod
    def blocks(self) -> Iterator[Block]: ...

    def _ipython_display_(self) -> None:
        from IPython.display import publish_display_data

        from fimlreport.display.notebook import outputs

        for block in self.blocks():
            for data, metadata in outputs(block):
                publish_display_data(data, metadata)

    def __repr__(self) -> str:
        return all_to_text(self.blocks()) or self._if_empty


class View(Displayable, Generic[Source]):
    """An analysis, bound to the functions that turn it into a section of the report."""

    def __init__(self, analysis: Source, *parts: Callable[[Source], Iterable[Block]]) -> None:
        self._analysis = analysis
        self._parts = parts

    def blocks(self) -> Iterator[Block]:
        """Yield each part's blocks. A part that fails says why, so that the rest of a report is still made."""
        for part in self._parts:
            try:
                source = self._analysis
                yield from part(cast(Source, shown(source) if isinstance(source, Analysis) else source))
            except InputError:
                raise
            except Exception as error:
                yield Notes(
                    [warning("section_failed", f"This section could not be finished: {type(error).__name__}: {error}")]
                )
