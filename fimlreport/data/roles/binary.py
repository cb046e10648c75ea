"""An outcome with two values is analysed as 0 and 1, so that its means are proportions."""

from dataclasses import replace

import numpy as np

from fimlreport.data.cells import Column
from fimlreport.data.roles.variables import scale_of
from fimlreport.engine.arrays import Array
from fimlreport.notes import Note, info

YES = ("yes", "y", "true", "t", "positive", "pos", "present")
NO = ("no", "n", "false", "f", "negative", "neg", "absent")
ANSWERS = dict.fromkeys(YES, "1") | dict.fromkeys(NO, "0")


def only_answers(column: Column) -> bool:
    """Whether the column's text is all yes and no, or the like."""
    if column.cells.dtype != object:
        return False
    strays = column.numbers_and_text()[1]
    places, texts = column.labels()
    return all(texts[place].casefold() in ANSWERS for place in np.unique(places[strays]))


def answers_as_numbers(column: Column) -> Column:
    """The column with yes and no, or the like, as 1 and 0. Other text stays, to be refused where it stands."""
    if column.cells.dtype != object:
        return column
    places, texts = column.labels()
    answers = [ANSWERS.get(text.casefold()) for text in texts]
    if not {"0", "1"} <= {*answers, *texts} or not any(answers):
        return column
    cells = np.array([*(answer or text for answer, text in zip(answers, texts, strict=True)), None], object)
    coded = replace(column, cells=cells[places], codes=())
    # Among measurements, a word such as 'negative' is no answer to a question.
    return coded if np.isin(np.nan_to_num(coded.numbers_and_text()[0]), (0, 1)).all() else column


def event_of(column: Column, values: Array) -> str:
    """The value that a proportion counts, as `column` spells it; nothing unless `values` are 0 and 1, or 1 and 2."""
    if scale_of(values) != "binary" or (float(np.nanmin(values)), float(np.nanmax(values))) not in ((0, 1), (1, 2)):
        return ""
    spelt = column.labels()[1] if column.cells.dtype == object else ()
    words = {text.casefold() for text in spelt}
    return next((word for word in YES if word in words), f"{np.nanmax(values):g}")


def coding_notes(column: Column, event: str) -> list[Note]:
    notes = []
    if event == "2":
        message = f"{column.name} takes only the values 1 and 2, so it is analysed as the proportion with 2."
        notes.append(info("binary_recoded", f"{message} 'as_is' keeps the codes."))
    if column.transform:
        message = f"{column.name} is binary, so its {column.transform} transform was not applied"
        notes.append(info("binary_transform", f"{message}: it would only rescale the differences in proportions."))
    return notes
