"""The sizes past which a study is refused at once. docs/study-file.md and docs/rules.md state them."""

import numpy as np

from fimlreport.data.variables import Variable
from fimlreport.engine.arrays import Array
from fimlreport.errors import InputError

SLOTS = 120  # of one joint model
MANY_SLOTS = 1000  # where each outcome has a model of its own
MANY_COEFFICIENTS = 50_000  # of all those models
MANY_NUMBERS = 50_000_000  # participants times those coefficients
MANY_WORK = 5e9  # cells times outcomes: each outcome is compared with all the others
CELLS = 50_000_000  # participants times slots
PATTERN_PAIRS = 200_000_000  # patterns of missing values times pairs of slots: the fit holds one number for each
GROUP_NUMBERS = 220_000_000  # groups times the square of a covariance's entries: the fit holds so many
COEFFICIENTS = 2500
LEVELS = 200
CENSORED_CELLS = 60  # of one participant
CENSORED_WORK = 1e12  # operations in one step of the fit
CENSORED_NUMBERS = 5e7  # that the fit holds
BLOCK_NUMBERS = 1e8  # in one array of the fit with blocks
BLOCK_WORK = 3e11  # operations for its standard errors
TREND_OUTCOMES = 8
TREND_COEFFICIENTS = 1000  # of all outcomes, times the outcomes: the fit holds 16 times the square of this
TREND_CELLS = 100_000_000  # rows times coefficients
SCREEN = "Choose fewer, or give each feature a model of its own with 'screen: true'."


def check_size(participants: int, outcomes: int, visits: int, is_joint: bool = True) -> None:
    """Refuse too many values. Unless the model `is_joint`, each outcome may have one of its own."""
    slots = outcomes * max(visits, 1)
    if visits > SLOTS:
        raise InputError(
            f"The study has {visits:,} visits, and the limit is {SLOTS}. If those are each participant's own times, "
            "give 'trend' or 'windows'."
        )
    if slots > (most := SLOTS if is_joint else MANY_SLOTS):
        size = f"{outcomes:,} outcomes at {visits} visits" if visits > 1 else f"{outcomes:,} outcomes"
        raise InputError(f"The study has {size}, and the limit is {most:,} values a participant. {SCREEN}")
    if participants * slots > CELLS:
        raise InputError(f"{participants:,} participants by {slots} values is over the limit of {CELLS:,}. {SCREEN}")


def check_many_outcomes(participants: int, outcomes: int, slots: int) -> None:
    if participants > (most := int(MANY_WORK // (outcomes * slots))):
        raise InputError(
            f"The study has {participants:,} participants; with {outcomes:,} outcomes the limit is {most:,}. {SCREEN}"
        )


def check_all_coefficients(count: int, participants: int) -> None:
    if count > (most := min(MANY_COEFFICIENTS, max(MANY_NUMBERS // participants, COEFFICIENTS))):
        raise InputError(
            f"The outcomes' models have {count:,} coefficients in all, and for {participants:,} participants the limit "
            f"is {most:,}. Use fewer predictors, levels or outcomes, or 'screen: true'."
        )


def check_trend(outcomes: int, columns: int = 2, rows: int = 0) -> None:
    """Refuse a mixed model that is too large. Each outcome has a coefficient for each of the design's `columns`."""
    if outcomes > TREND_OUTCOMES:
        raise InputError(
            f"The study has {outcomes:,} outcomes; with 'trend' one model takes {TREND_OUTCOMES}. {SCREEN}"
        )
    most = min(TREND_COEFFICIENTS // outcomes**2, TREND_CELLS // max(rows * outcomes, 1))
    if columns > most:
        raise InputError(
            f"With 'trend', each outcome has {columns:,} coefficients, and for so many outcomes and rows the limit is "
            f"{most:,}. Use fewer predictors, levels or outcomes, or a 'formula' in which fewer bear on the slope."
        )


def fits_blocks(shape: tuple[int, ...], coefficients: int, parameters: int) -> bool:
    """Say whether the model with blocks takes values of this shape, with so many parameters of their covariance."""
    participants, slots = shape
    numbers = participants * slots * (slots + coefficients)
    return (
        max(numbers, participants * slots * parameters) <= BLOCK_NUMBERS
        and numbers * coefficients * parameters <= BLOCK_WORK
    )


def check_blocks(shape: tuple[int, ...], coefficients: int, parameters: int) -> None:
    if not fits_blocks(shape, coefficients, parameters):
        raise InputError(
            f"With 'block', {shape[0]:,} participants by {shape[1]} values, {coefficients:,} coefficients and "
            f"{parameters:,} covariance parameters are over the limit. Name a simpler 'covariance', use fewer outcomes "
            "or predictors, or give the column as 'cluster'."
        )


def most_groups(slots: int) -> int:
    """Return how many groups can have their own covariance of so many slots."""
    return GROUP_NUMBERS // (slots * (slots + 1) // 2) ** 2


def check_groups(groups: int, slots: int) -> None:
    if groups > (most := min(most_groups(slots), LEVELS)):
        raise InputError(
            f"'covariance_by' has {groups:,} groups, and with {slots} values a participant the limit is {most:,}. "
            "Merge some groups, or choose fewer outcomes."
        )


def check_patterns(patterns: int, slots: int) -> None:
    if patterns > (most := PATTERN_PAIRS // (slots * (slots + 1) // 2)):
        raise InputError(
            f"The study has {patterns:,} patterns of missing values; with {slots} values a participant the limit is "
            f"{most:,}. {SCREEN}"
        )


def check_coefficients(count: int) -> None:
    if count > COEFFICIENTS:
        raise InputError(
            f"The model has {count:,} coefficients or design columns, and the limit is {COEFFICIENTS:,}. Use fewer "
            "predictors, levels or outcomes, or a 'formula' that shares effects between visits."
        )


def check_levels(predictor: Variable) -> None:
    if len(predictor.levels or ()) > LEVELS:
        raise InputError(
            f"The predictor '{predictor.name}' has {len(predictor.levels or ()):,} different texts, and the limit is "
            f"{LEVELS} levels. If it names families or sites, give it as 'block' or 'cluster'."
        )


def fits_censored(under: Array, groups: int) -> bool:
    """Say whether a censored model with these cells (n, q) is within the limits.

    A step of the fit costs a cubature for each participant with several censored cells, and a product for each pair of
    their cells.
    """
    cells = np.count_nonzero(under, axis=1)
    entries = groups * under.shape[1] * (under.shape[1] + 1) / 2
    pairs = cells * (cells + 1) / 2
    work = pairs.sum() * entries**2 + (3e6 * cells + 1e3 * pairs**2)[cells > 2].sum()
    numbers = np.count_nonzero(cells) * entries
    return bool(cells.max() <= CENSORED_CELLS and work <= CENSORED_WORK and numbers <= CENSORED_NUMBERS)


def check_censored(under: Array, groups: int) -> None:
    if not fits_censored(under, groups):
        cells = np.count_nonzero(under, axis=1)
        raise InputError(
            f"The study has {cells.sum():,} values beyond a limit, up to {cells.max()} of one participant's "
            f"{under.shape[1]}. That is too much for one censored model: choose fewer outcomes at a time."
        )
