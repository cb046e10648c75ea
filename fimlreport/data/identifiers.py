"""Which columns are identifiers: those with a level for every participant or few, whatever their role."""

import re

import numpy as np

from fimlreport.data.dataset import Dataset
from fimlreport.data.validation.labels import name_words
from fimlreport.engine.arrays import Index
from fimlreport.spec import Spec
from fimlreport.spec.formula import focus_name, predictor_names

SMALL_LEVELS = (1, 2, 3, 4)  # participants; the larger they are, the more such levels an identifier must have
MOST_CONDITIONS = 10  # of a focus whose levels, in triplicate or more, are an experiment's conditions
MOST_SAMPLES = 24  # that a typical level may have, in a column which is named for a person
PERSON_NAME = re.compile(
    r"(patient|pt|subj(ect)?|usubjid|participant|person|individual|donor|volunteer|mother|twin|family|household|mrn"
    r"|pid|animal|mouse|rat|pair|litter)"
    r"( ?(id|no|nr|num|number|code|name))?"
)


def level_sizes(levels: Index, participants: Index) -> Index:
    """Count the distinct participants at each level, given each cell's level and participant, or -1 for none."""
    known = (levels >= 0) & (participants >= 0)
    stride = int(participants.max(initial=0)) + 1
    return np.bincount(np.unique(levels[known] * stride + participants[known]) // stride)


def identifies(name: str, sizes: Index, spec: Spec) -> bool:
    """Say whether a column whose levels hold `sizes` participants is an identifier.

    Half of its levels or more must be small, and there must be more of those than a small experiment has groups:
    three levels of one participant, five of up to two, seven of up to three, or nine of up to four. Sizes cannot tell
    a few patients with many samples from a few treatments, so there the column's name decides. The study's
    focus may have a few more groups, as a dilution series in triplicate does.
    """
    sizes = sizes[sizes > 0]
    if len(sizes) > 2 and np.median(sizes) <= MOST_SAMPLES and PERSON_NAME.fullmatch(name_words(name)):
        return True
    is_focus = name == focus_name(spec, predictor_names(spec))
    if is_focus and len(sizes) <= MOST_CONDITIONS and (sizes >= 3).all():
        return False
    return any(np.count_nonzero(sizes <= small) >= max(2 * small + 1, len(sizes) / 2) for small in SMALL_LEVELS)


def is_identifier(dataset: Dataset, name: str) -> bool:
    """Say whether a column is an identifier, among the rows that `subset` keeps or among all that were read."""
    spec = dataset.spec
    if name in (spec.id, spec.sample):
        return True
    if dataset.before_subset and name in dataset.before_subset.columns and is_identifier(dataset.before_subset, name):
        return True
    participants = dataset.column(spec.id, "id").labels()[0] if spec.id else np.arange(dataset.size)
    return identifies(name, level_sizes(dataset.column(name, "subset").labels()[0], participants), spec)
