"""The Word file: the report's own blocks, in the order of a manuscript and its supplement."""

from collections.abc import Callable, Iterable

from fimlreport.display.blocks import Block, Placement
from fimlreport.display.contents import Section, sections_of
from fimlreport.display.word import WordDocument
from fimlreport.spec import Spec

FIRST = ("methods", "flow", "baseline")  # these open a manuscript, wherever a page has them
RESULTS = ("compare", "multiplicity")  # of a study, a manuscript has every effect, and a page's body only the first
FOR_THE_PAGE = ("methods_in_brief",)  # the full paragraph says all that it does
PRIVATE = "For private use: this file lists participants."

Parts = dict[str, list[Block]]  # the blocks under each heading


def manuscript(spec: Spec, title: str, blocks_of: Callable[[str], Iterable[Block]]) -> bytes:
    """Return the Word file of a study. `blocks_of` gives a section's blocks by its name, as they may be shared."""
    main, supplement = _parts(spec, blocks_of)
    document = WordDocument(title)
    if spec.include_participants:
        document.heading(PRIVATE, 2)
    _write(document, main)
    if supplement:
        document.start_supplement()
        _write(document, supplement)
    return document.content()


def _parts(spec: Spec, blocks_of: Callable[[str], Iterable[Block]]) -> tuple[Parts, Parts]:
    """Return the main text, which is the page's first screen and body and a few more sections, and the supplement."""
    main: Parts = {}
    supplement: Parts = {}
    promoted = FIRST if spec.screen else FIRST + RESULTS
    title, home = "", main
    for section in sorted(sections_of(spec), key=_rank):
        if section.name in FOR_THE_PAGE:
            continue
        if heading := section.heading_for(spec):
            title = "Methods" if section.name == "methods" else heading
            home = supplement if section.place == "appendix" and section.name not in promoted else main
        under, part = title, home
        for block in blocks_of(section.name):
            if isinstance(block, Placement):
                under, part = block.heading or title, supplement if block.place == "appendix" else main
            else:
                part.setdefault(under, []).append(block)
    return main, supplement


def _rank(section: Section) -> int:
    return FIRST.index(section.name) if section.name in FIRST else len(FIRST)


def _write(document: WordDocument, parts: Parts) -> None:
    for heading, blocks in parts.items():
        document.heading(heading, 1)
        for block in blocks:
            document.add(block)
