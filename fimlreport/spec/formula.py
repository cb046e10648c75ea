"""Formulas are parsed into products of column names. Nothing in them is ever evaluated."""

import re
from functools import lru_cache
from typing import NamedTuple

from fimlreport.errors import InputError
from fimlreport.spec import Spec

Term = tuple[str, ...]
MAX_LENGTH = 4000
MAX_TERMS = 2000
MAX_PRODUCTS = 20 * MAX_TERMS  # that the parser may try; a power gives each term many times over
TOO_LARGE = f"'formula' is too large: the limits are {MAX_LENGTH} characters and {MAX_TERMS} terms."
MOST_CURVE_COLUMNS = 10
NAME = r"`[^`]*`|[\w.]+"
CURVE_OR_NAME = re.compile(
    rf"(ns|spline|poly)\s*\(\s*({NAME})\s*,\s*(?:(?:df|degree)\s*=\s*)?([0-9]{{1,9}})\s*\)|{NAME}"
)


class CurveCall(NamedTuple):
    """A natural cubic spline with `size` df, or a polynomial of that degree."""

    function: str  # 'ns' or 'poly'
    size: int

    def text(self, name: str) -> str:
        return f"{self.function}({name}, {self.size})"


def model_terms(spec: Spec) -> tuple[Term, ...]:
    """Return the study's terms besides the intercept, main effects first."""
    if spec.formula:
        return parse_formula(split_curves(spec.formula)[0])
    return tuple((name,) for name in spec.predictors)


def split_curves(formula: str) -> tuple[str, dict[str, CurveCall]]:
    """Return the formula with a column's name in place of each spline or polynomial, and those by that name."""
    if len(formula) > MAX_LENGTH:
        raise InputError(TOO_LARGE)
    forms: dict[str, CurveCall | None] = {}

    def column_of(found: re.Match[str]) -> str:
        typed = found[2] or found[0]
        name = typed.strip("`")
        call = CurveCall("poly" if found[1] == "poly" else "ns", int(found[3])) if found[1] else None
        if call and not 1 <= call.size <= MOST_CURVE_COLUMNS:
            raise InputError(f"'formula' has {found[0]}. The number must be from 1 to {MOST_CURVE_COLUMNS}.")
        if forms.setdefault(name, call) != call:
            raise InputError(f"'formula' has {name} in two forms. Write the same curve in every term that has it.")
        return typed

    return CURVE_OR_NAME.sub(column_of, formula), {name: call for name, call in forms.items() if call}


def predictor_names(spec: Spec) -> tuple[str, ...]:
    return names_in(model_terms(spec), spec.time)


def focus_name(spec: Spec, predictors: tuple[str, ...]) -> str | None:
    """Return the study's `focus`, which is by default the first of these predictors."""
    return spec.focus or next(iter(predictors), None)


def names_in(terms: tuple[Term, ...], time: str | None = None) -> tuple[str, ...]:
    """Return the columns that the terms hold, besides `time`."""
    return tuple(dict.fromkeys(name for term in terms for name in term if name != time))


@lru_cache(maxsize=64)
def parse_formula(formula: str) -> tuple[Term, ...]:
    """Expand a right-hand side into its terms besides the intercept, main effects first."""
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    formula = " ".join(formula.split("\n")).strip().removeprefix("~")
    _check_symbols(formula)
    try:
        parsed = DefaultFormulaParser().get_terms(formula).root
    except (FormulaicError, RecursionError, SyntaxError) as error:
        raise InputError(f"'formula' cannot be read: {str(error).splitlines()[0]} It is: {formula}") from None
    terms: list[Term] = []
    for term in parsed:
        names = tuple(factor.expr for factor in term.factors if factor.eval_method.value == "lookup")
        if len(names) < len(term.factors) and str(term) != "1":
            raise InputError(f"'formula' has the term {term}. Only column names can be multiplied.")
        terms.append(names)
    if len(terms) > MAX_TERMS:
        raise InputError(TOO_LARGE)
    if () not in terms:
        raise InputError("'formula' must keep its intercept. The mean of each group is reported without removing it.")
    return tuple(sorted(filter(None, terms), key=len))


def _check_symbols(formula: str) -> None:
    """Refuse code, and formulas that would expand without end, before the parser sees them."""
    if len(formula) > MAX_LENGTH:
        raise InputError(TOO_LARGE)
    bare = re.sub(r"`[^`]*`", "x", formula).replace("**", "^")
    if "~" in bare:
        raise InputError("'formula' is the right-hand side only, as in arm*visit + sex. 'outcomes' names the left.")
    if odd := re.search(r"[\w.]+\s*\([^)]*\)?|[^\w\s.+\-*:/^()]|(?<![\w.])\.(?![\w.])", bare):
        raise InputError(
            f"'formula' has {odd.group()}, but takes only column names with + - * : / ^ and brackets. Put `backticks` "
            "round an odd name. The study's own formula also takes curves, as ns(age, 3) and poly(age, 2); use "
            "'transform', 'categorical' or 'covariance' in place of any other function."
        )
    named = re.sub(r"`[^`]*`", lambda name: f"x{name.group().encode().hex()}", formula)
    if re.search(r"[\w.]\s*(\^|\*\*)|(?<![\w.])([\w.]+)\s*[*:]\s*\2(?![\w.])", named):
        raise InputError(
            "'formula' cannot raise a column to a power: ^ crosses terms. Write poly(age, 2) or, in an association, "
            "add the square as a column."
        )
    if joined := re.search(r"(?<![\w.])[\d.]*[^\W\d][\w.]*-[\w.]+", bare):
        raise InputError(
            f"'formula' has {joined.group()}. If that is one name, put `backticks` round it; to remove a term, put "
            "spaces round the minus."
        )
    if re.search(r"\^(?!\s*[1-9][0-9]*(?![\w.]))", bare):
        raise InputError("'formula' needs a whole number after ^ or **, as in (arm + sex + age)^2.")
    if _most_products(bare) > MAX_PRODUCTS:
        raise InputError(TOO_LARGE)


def _most_products(bare: str) -> int:
    """Return an upper bound on the number of products that the formula expands to."""
    frames = [[0, 1]]  # for each open bracket: the terms of finished summands, and of the product in hand
    for token, power in re.findall(r"([\w.]+|[()+\-])(?:\s*\^\s*(\d+))?", bare):
        if token == "(":
            frames.append([0, 1])
        elif token == ")" and len(frames) > 1:
            inner = sum(frames.pop())
            frames[-1][1] *= min(inner, MAX_PRODUCTS + 1) ** min(int(power[:3] or 1), 20)
        elif token in "+-":
            frames[-1] = [sum(frames[-1]) - 1, 1]
        else:
            frames[-1][1] *= 2
    return max(sum(frame) for frame in frames)
