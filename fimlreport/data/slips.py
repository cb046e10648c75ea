"""Values that are legal numbers but probably not measurements."""

import re

import numpy as np

from fimlreport.data.cells import Column
from fimlreport.engine.arrays import Array
from fimlreport.errors import InputError
from fimlreport.notes import Note, counted, warning

CODE = re.compile(r"-[1-9]|-?(9{2,}[6-9]|99|8{3,}|7{3,})(\.9+)?|-(88|77|98|97|100+)")
SUSPECT, CERTAIN = 3, 8  # gaps to the nearest real value, in standard deviations of the real values


def undeclared_codes(column: Column, values: Array) -> list[Note]:
    """Look at the lowest and the highest value: a code such as -999 stands far from all the others."""
    notes = []
    for extreme in {float(np.fmin.reduce(values)), float(np.fmax.reduce(values))}:
        code = f"{extreme:.10g}"
        if not CODE.fullmatch(code):
            continue
        others = values[~np.isnan(values) & (values != extreme)]
        others = others[
            ~np.isin(others, [value for value in np.unique(others[np.abs(others) > 76]) if _kin(value, code)])
        ]
        if len(others) < 3 or not (spread := others.std()):
            continue
        gap, times = np.abs(others - extreme).min() / spread, int((values == extreme).sum())
        alone_below_zero = extreme < 0 <= others.min() and times > 1 and len(np.unique(others)) > 10
        said = f"{code} in {counted(times, 'cell')}, far from its other values"
        advice = f"If it means not measured, add 'missing: {{{column.name}: [{code}]}}'"
        if gap > CERTAIN and abs(extreme) > 76 and (times > 1 or extreme < 0):
            raise InputError(
                f"{column.table}: column '{column.name}' has {said} (first in row "
                f"{column.lines[np.argmax(values == extreme)]}). {advice}; if it is real, 'as_is: [{column.name}]'."
            )
        if gap > SUSPECT or alone_below_zero:
            notes.append(warning("undeclared_code", f"{column.name} has {said}, and was analysed so. {advice}."))
    return notes


def _kin(value: float, code: str) -> bool:
    """Codes come in families (-999, -998), and one must not hide another."""
    return len(code) > 2 and bool(CODE.fullmatch(f"{value:.10g}")) and abs(value) > abs(float(code)) / 20
