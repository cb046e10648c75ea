"""The key `subgroups`: its columns, and the panel whose model lets the `focus` effect differ with one of them."""

from dataclasses import replace

import numpy as np

from fimlreport.data import exclusions
from fimlreport.data.panel import Panel
from fimlreport.data.roles.reader import VariableReader
from fimlreport.data.variables import Variable
from fimlreport.errors import InputError
from fimlreport.spec.formula import Term

MOST_LEVELS = 20


def with_subgroups(panel: Panel) -> Panel:
    """Read the columns of `subgroups`. They stay apart from the variables, so that no other result moves."""
    focus = panel.focus
    if focus is None or focus.scope == "visit":
        raise InputError("'subgroups' compare the effect of 'focus', and the study has none. Give 'predictors'.")
    assert panel.layout is not None
    reader = VariableReader(panel.dataset, panel.layout)
    subgroups = {name: _subgroup(reader, panel, name) for name in panel.spec.subgroups}
    return replace(panel, subgroups=subgroups, notes=tuple(dict.fromkeys([*panel.notes, *reader.notes])))


def _subgroup(reader: VariableReader, panel: Panel, name: str) -> Variable:
    spec = panel.spec
    assert panel.focus is not None
    roles = {spec.id: "the 'id'", spec.sample: "the 'sample'", spec.time: "the 'time'", panel.focus.name: "the 'focus'"}
    if name in roles:
        raise InputError(f"'subgroups' has '{name}', which is {roles[name]}. Name another column.")
    variable = reader.covariate(name, "subgroups", categorical=True)
    if variable.scope != "participant":
        raise InputError(f"'subgroups' has '{name}', which changes between a participant's visits. It must not.")
    variable = replace(variable, values=variable.values[panel.origin]).without_empty_levels()
    count = len(variable.distinct)
    if count < 2:
        raise InputError(f"'subgroups' has '{name}', which is the same for everyone who is analysed.")
    if count > MOST_LEVELS:
        raise InputError(
            f"'subgroups' has '{name}', which has {count:,} values, and the limit is {MOST_LEVELS}. Add a column that"
            " groups them or, for a number, put its product with the focus in a 'formula'."
        )
    return variable


def subgroup_panel(panel: Panel, name: str) -> Panel:
    """Return the panel whose model has this column and its interaction with `focus`, among those who have it."""
    variable = panel.subgroups[name]
    crossed = replace(
        panel,
        terms=_crossed_terms(panel, name),
        variables=panel.variables | {name: variable},
        auxiliary={key: each for key, each in panel.auxiliary.items() if key != name},
        subgroups={},
        subgroup=name,
    )
    crossed = exclusions.without_subgroup(crossed, np.isnan(variable.values[:, 0]))
    return exclusions.outside_likelihood(crossed)


def _crossed_terms(panel: Panel, name: str) -> tuple[Term, ...]:
    """Add the column and its product with `focus`. Where a formula lets the effect vary over time, they vary alike."""
    assert panel.focus is not None
    focus = panel.focus.name
    variables = panel.variables_with_time
    terms = list(panel.terms)
    for term in ((focus,), *panel.terms):
        others = tuple(each for each in term if each != focus)
        if focus in term and all(variables[each].scope == "visit" for each in others):
            terms += [(name, *others), (focus, name, *others)]
    distinct: dict[frozenset[str], Term] = {}
    for term in terms:
        distinct.setdefault(frozenset(term), term)
    return tuple(sorted(distinct.values(), key=len))
