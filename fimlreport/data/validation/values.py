"""Values that are legal numbers but probably not measurements."""

import re
from collections.abc import Mapping

import numpy as np

from fimlreport.data.cells import MEASURED, PREDICTING, Column
from fimlreport.data.validation.labels import GROUP_NAME, SITE_NAME, name_words
from fimlreport.data.variables import skewness
from fimlreport.engine.arrays import Array, Mask
from fimlreport.errors import InputError, MissingCodeError
from fimlreport.notes import Note, counted, warning

CODE = re.compile(r"-[1-9]|-?(9{2,}[6-9]|99|8{3,}|7{3,})(\.9+)?|-(88|77|98|97|100+)")
SUSPECT = 3  # the gap to the nearest real value, in their standard deviations, from which a code gets a warning
CERTAIN = 8  # the gap from which it is refused
ZERO_CERTAIN = 5  # the same for zeros, which unlike -999 are common enough to need less evidence
SHARED_CODE = 3  # cells with a code, from which a note quotes it. In fewer, it may be a participant's true value.
SAMPLED = 5000  # values that the shape of a distribution is judged from


def check_numbers(column: Column, values: Array) -> list[Note]:
    """Warn of a column's missing codes, false zeros and coded groups, or refuse where the result would be wrong."""
    notes = check_codes(column, values)
    if column.role in MEASURED:
        notes += check_zeros(column.name, values, column.transform, column.table)
    elif column.role in PREDICTING:
        notes += _code_as_slope(column, values)
    return notes


def check_assay(name: str, values: Array, transform: str, table: str) -> list[Note]:
    """Look in a column's or a layer's `values` for zeros that mean not detected, and for raw intensities."""
    return [*check_zeros(name, values, transform, table), *log_notes({name: wanted_log(values, transform)})]


def sampled(values: Array) -> Array:
    """Return about `SAMPLED` of the values. The step is odd, so that it does not keep to a few of an even width."""
    return values.ravel()[:: values.size // SAMPLED | 1]


def _positive(values: Array) -> Array:
    """Return a sample of the positive values, or none if too few of them differ to give a shape."""
    some = sampled(values.ravel("K"))  # in memory's order, which needs no copy
    some = some[some > 0]
    return some if len(np.unique(some)) >= 10 else some[:0]


def wanted_log(values: Array, transform: str) -> str:
    """Return the transform that these values call for, if they look like raw intensities."""
    low = np.fmin.reduce(values, None)
    if transform or not low >= 0 or np.fmax.reduce(values, None) < 50 * low:
        return ""
    some = _positive(values)
    is_raw = len(some) >= 20 and skewness(some) > 2.5 and abs(skewness(np.log(some))) < 1
    return log_for(values) if is_raw else ""


def log_for(values: Array) -> str:
    """Name the log transform that suits values that are not negative."""
    return "log2" if np.fmin.reduce(values, None) > 0 else "log1p"


def log_advice(transforms: Mapping[str, str]) -> str:
    return f"'transform: {{{', '.join(f'{name}: {how}' for name, how in transforms.items())}}}'"


def log_notes(transforms: Mapping[str, str]) -> list[Note]:
    """Return one warning for all the columns or layers that have a `wanted_log`."""
    if not (wanted := {name: how for name, how in transforms.items() if how}):
        return []
    subject = f"{next(iter(wanted))} looks" if len(wanted) == 1 else f"{len(wanted)} columns look"
    message = (
        f"{subject} like raw intensities or concentrations, so a few large values steer the results. Consider "
        f"{log_advice(wanted)}; 'as_is' keeps a column's scale without the warning."
    )
    return [warning("wants_log", message)]


def check_zeros(name: str, values: Array, transform: str, table: str) -> list[Note]:
    """Warn of, or refuse, zeros that stand alone. True zeros have small values beside them."""
    if transform in ("log", "log2", "log10") or np.fmin.reduce(values, None) != 0:
        return []  # those transforms refuse zeros themselves
    positive = _positive(values)
    if not len(positive):
        return []
    least = float(values.min(where=values > 0, initial=np.inf))
    times = int((values == 0).sum())
    gap = least / positive.std()
    said = f"0 in {counted(times, 'cell')}"
    advice = f"If 0 means not detected, add 'missing: {{{name}: [0]}}' or, outside a screen, a 'detection_limit'"
    if times > 1 and (gap > ZERO_CERTAIN or least >= 10_000):
        raise MissingCodeError(
            f"{table}: '{name}' has {said} and no other value under {least:.4g}. {advice}; if the zeros are real,"
            f" 'as_is: [{name}]'.",
            name,
            "0",
        )
    if gap > SUSPECT or (times > 1 and least >= 100):
        return [warning("zeros", f"{name} has {said}, far under its other values, and was analysed so. {advice}.")]
    return []


def _code_as_slope(column: Column, values: Array) -> list[Note]:
    words = name_words(column.name)
    site = SITE_NAME.fullmatch(words)
    if not site and not GROUP_NAME.fullmatch(words):
        return []
    codes = np.unique(values[~np.isnan(values)])
    if len(codes) < 3 or (codes % 1).any():
        return []
    said = f"has the numbers {codes[0]:.0f} to {codes[-1]:.0f}, which look like codes for {len(codes)} groups"
    advice = f"To compare the groups, add 'categorical: {{{column.name}: []}}'; for a trend, 'as_is: [{column.name}]'."
    if site:
        raise InputError(f"{column.table}: the predictor '{column.name}' {said}, and would be one slope. {advice}")
    return [warning("code_as_slope", f"{column.name} {said}, and was fitted as one slope. {advice}")]


def may_hold_codes(extremes: Array) -> Mask:
    """Say which of many columns, by their lowest or highest values, `check_codes` could refuse."""
    large = np.unique(extremes[np.abs(extremes) > 76])
    return np.isin(extremes, [value for value in large.tolist() if CODE.fullmatch(f"{value:.10g}")])


def check_codes(column: Column, values: Array) -> list[Note]:
    """Look at the lowest and the highest value: a code such as -999 stands far from all the others."""
    notes = []
    for extreme in {float(np.fmin.reduce(values)), float(np.fmax.reduce(values))}:
        code = f"{extreme:.10g}"
        if not CODE.fullmatch(code):
            continue
        others = values[~np.isnan(values) & (values != extreme)]
        others = others[
            ~np.isin(
                others, [value for value in np.unique(others[np.abs(others) > 76]) if _is_related_code(value, code)]
            )
        ]
        if len(others) < 3 or not (spread := others.std()):
            continue
        gap = np.abs(others - extreme).min() / spread
        times = int((values == extreme).sum())
        alone_below_zero = extreme < 0 <= others.min() and times > 1 and len(np.unique(others)) > 10
        said = f"{code} in {counted(times, 'cell')}, far from its other values"
        advice = f"If it means not measured, add 'missing: {{{column.layer or column.name}: [{code}]}}'"
        far = abs(extreme) > 76 and gap > (CERTAIN if times > 1 or extreme < 0 else 5 * CERTAIN)
        if far or (alone_below_zero and gap > SUSPECT):
            raise MissingCodeError(
                f"{column.table}: column '{column.name}' has {said} (first in row "
                f"{column.lines[np.argmax(values == extreme)]}). {advice}; if it is real, 'as_is: [{column.name}]'.",
                column.layer or column.name,
                code,
            )
        if times < SHARED_CODE:
            side = "lowest" if extreme < others.min() else "highest"
            said = f"what looks like a code as its {side} value, in {counted(times, 'cell')}, far from the others"
            advice = "If it means not measured, add it to 'missing'"
        if gap > SUSPECT or alone_below_zero:
            notes.append(warning("undeclared_code", f"{column.name} has {said}, and was analysed so. {advice}."))
    return notes


def _is_related_code(value: float, code: str) -> bool:
    """Say whether `value` is a code of the same family, as -998 is of -999. One must not hide another."""
    return len(code) > 2 and bool(CODE.fullmatch(f"{value:.10g}")) and abs(value) > abs(float(code)) / 20
