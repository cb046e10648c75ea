"""Results bound to the blocks that show them, so that a notebook displays tables and figures."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Generic

from fimlreport.disclosure.boundary import Source, shown
from fimlreport.display.blocks import Block, Notes
from fimlreport.display.plain import all_to_text
from fimlreport.display.redaction import redacted
from fimlreport.errors import InputError
from fimlreport.notes import warning


class Displayable(ABC):
    """A result that shows itself in a notebook, and prints as text."""

    _if_empty = "This section does not apply to the study."  # a notebook shows nothing, so a report leaves it out

    @abstractmethod
    def blocks(self) -> Iterator[Block]: ...

    def _ipython_display_(self) -> None:
        from IPython.display import publish_display_data

        from fimlreport.display.notebook import placed_outputs

        for data, metadata in placed_outputs(self.blocks()):
            publish_display_data(data, metadata)

    def __repr__(self) -> str:
        return all_to_text(self.blocks()) or self._if_empty


class View(Displayable, Generic[Source]):
    """An analysis, bound to the functions that turn it into a section of the report."""

    def __init__(self, analysis: Source, *parts: Callable[[Source], Iterable[Block]]) -> None:
        self._analysis = analysis
        self._parts = parts

    def blocks(self) -> Iterator[Block]:
        """Yield each part's blocks as they may be shared: made from the shown analysis, then searched for ids."""
        return (redacted(self._analysis, block) for part in self._parts for block in self._blocks_of(part))

    def _blocks_of(self, part: Callable[[Source], Iterable[Block]]) -> Iterator[Block]:
        """Yield one part's blocks. If it fails it says why, so that the rest of a report is still made."""
        try:
            yield from part(shown(self._analysis))
        except InputError:
            raise
        except Exception as error:
            yield Notes(
                [warning("section_failed", f"This section could not be finished: {type(error).__name__}: {error}")]
            )
