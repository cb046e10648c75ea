"""The notes of many outcomes' models, gathered into a few."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from fimlreport.notes import Note, counted, listed

MOST_OF_A_KIND = 3


def gathered(by_outcome: Mapping[str, Iterable[Note]]) -> Iterator[Note]:
    """Give each note once, with the outcomes that it is about. Of many of one kind, give the commonest alone."""
    kinds: dict[tuple[str, str], dict[Note, list[str]]] = defaultdict(lambda: defaultdict(list))
    for outcome, notes in by_outcome.items():
        for note in notes:
            kinds[note.code, note.level][note].append(outcome)
    for about in kinds.values():
        notes = sorted(about, key=lambda note: -len(about[note]))
        if len(notes) <= MOST_OF_A_KIND:
            yield from (_naming(note, about[note], len(by_outcome)) for note in notes)
            continue
        first = _naming(notes[0], about[notes[0]], len(by_outcome))
        rest = dict.fromkeys(outcome for note in notes[1:] for outcome in about[note])
        likewise = f"The like holds for {counted(len(rest), 'more outcome')}: {listed(rest, 12)}."
        yield replace(first, message=f"{first.message} {likewise}")


def _naming(note: Note, outcomes: list[str], total: int) -> Note:
    return note if len(outcomes) == total else replace(note, message=f"For {listed(outcomes)}: {note.message}")
