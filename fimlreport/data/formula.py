"""Formulas are parsed into products of column names. Nothing in them is ever evaluated."""

import re
from functools import lru_cache

from fimlreport.data.spec import Spec
from fimlreport.errors import InputError

Term = tuple[str, ...]
MAX_LENGTH, MAX_PRODUCTS = 4000, 2000


def model_terms(spec: Spec) -> tuple[Term, ...]:
    """The terms besides the intercept, main effects first."""
    return parse_formula(spec.formula) if spec.formula else tuple((name,) for name in spec.predictors)


def predictor_names(spec: Spec) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for term in model_terms(spec) for name in term if name != spec.time))


@lru_cache(maxsize=64)
def parse_formula(formula: str) -> tuple[Term, ...]:
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    formula = " ".join(formula.split("\n")).strip().removeprefix("~")
    _check_symbols(formula)
    try:
        parsed = DefaultFormulaParser().get_terms(formula).root
    except (FormulaicError, RecursionError) as error:
        raise InputError(f"'formula' cannot be read: {str(error).splitlines()[0]} It is: {formula}") from None
    terms: list[Term] = []
    for term in parsed:
        names = tuple(factor.expr for factor in term.factors if factor.eval_method.value == "lookup")
        if len(names) < len(term.factors) and str(term) != "1":
            raise InputError(f"'formula' has the term {term}. Only column names can be multiplied.")
        terms.append(names)
    if () not in terms:
        raise InputError("'formula' must keep its intercept. The mean of each group is reported without removing it.")
    return tuple(sorted(filter(None, terms), key=len))


def _check_symbols(formula: str) -> None:
    """Refuse code, and formulas that would expand without end, before the parser sees them."""
    bare = re.sub(r"`[^`]*`", "x", formula)
    if "~" in bare:
        raise InputError("'formula' is the right-hand side only, as in arm*visit + sex. 'outcomes' names the left.")
    if odd := re.search(r"[\w.]+\s*\([^)]*\)?|[^\w\s.+\-*:/^()]|(?<![\w.])\.(?![\w.])", bare):
        raise InputError(
            f"'formula' has {odd.group()}, but takes only column names with + - * : / ^ and brackets. Put `backticks` "
            "round an odd name; use 'transform', 'categorical' or 'covariance' in place of a function."
        )
    named = re.sub(r"`[^`]*`", lambda name: f"x{name.group().encode().hex()}", formula)
    if re.search(r"[\w.]\s*(\^|\*\*)|(?<![\w.])([\w.]+)\s*[*:]\s*\2(?![\w.])", named):
        raise InputError("'formula' cannot raise a column to a power: ^ crosses terms. Add the square as a column.")
    if joined := re.search(r"[\w.]*[^\W\d][\w.]*-[\w.]+", bare):
        raise InputError(
            f"'formula' has {joined.group()}. If that is one name, put `backticks` round it; to remove a term, put "
            "spaces round the minus."
        )
    powers = [min(int(power[:2]), 20) for power in re.findall(r"(?:\^|\*\*)\s*(\d+)", bare)]
    if len(formula) > MAX_LENGTH or _most_products(bare) ** max(sum(powers), 1) > MAX_PRODUCTS * (
        1 + 20 * bool(powers)
    ):
        raise InputError(f"'formula' is too large: the limits are {MAX_LENGTH} characters and {MAX_PRODUCTS} terms.")


def _most_products(bare: str) -> int:
    """An upper bound on the number of terms, before powers."""
    frames = [[0, 1]]  # for each open bracket: the terms of finished summands, and of the product in hand
    for token in re.findall(r"[\w.]+|[()+\-]", re.sub(r"(?:\^|\*\*)\s*\d+", "", bare)):
        if token == "(":
            frames.append([0, 1])
        elif token == ")" and len(frames) > 1:
            inner = sum(frames.pop())
            frames[-1][1] *= inner
        elif token in "+-":
            frames[-1] = [sum(frames[-1]) - 1, 1]
        else:
            frames[-1][1] *= 2
    return max(sum(frame) for frame in frames)
