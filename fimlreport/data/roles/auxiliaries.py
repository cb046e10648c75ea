"""Auxiliary columns, as values that each participant has one of."""

from fimlreport.data import sizes
from fimlreport.data.roles.reader import VariableReader
from fimlreport.data.variables import Variable
from fimlreport.errors import InputError
from fimlreport.notes import info
from fimlreport.spec.formula import predictor_names

MOST_ADDED = 60  # columns that a joint model takes beside its outcomes
MOST_LEVELS = 20  # of a category that imputation draws


def read_auxiliaries(reader: VariableReader, outcomes: tuple[str, ...]) -> dict[str, Variable]:
    """Read the auxiliaries, with a column for each visit of one that changes. A glob passes over other roles."""
    spec = reader.dataset.spec
    found = dict[str, Variable]()
    if not spec.auxiliary:
        return found
    taken = {spec.id, spec.sample, spec.time, *predictor_names(spec), *outcomes}
    if both := [name for name in spec.auxiliary if name in taken]:
        raise InputError(f"'{both[0]}' is in 'auxiliary' and has another role in the study. It can have only one.")
    for name in (name for name in reader.dataset.matching(spec.auxiliary, "auxiliary") if name not in taken):
        variable = reader.covariate(name, "auxiliary")
        if variable.scope == "participant":
            found[name] = variable
        elif variable.scope == "visit":
            message = f"The auxiliary {name} is the same for everyone at each visit, so it adds nothing."
            reader.notes.append(info("unused_auxiliary", message))
        else:
            split = variable.by_visit(reader.layout.visits)
            if twins := [key for key in split if key in reader.dataset.columns]:
                raise InputError(f"The column '{twins[0]}' has the name of a visit of the auxiliary {name}. Rename it.")
            found |= split
    check_added(list(found.values()), len(outcomes) * max(len(reader.layout.visits), 1), "auxiliary")
    return found


def check_added(variables: list[Variable], slots: int, key: str) -> None:
    """Refuse more added columns than a joint model takes, counting each visit and each level."""
    count = sum(len(variable.levels) - 1 if variable.levels else 1 for variable in variables)
    if count > (most := max(MOST_ADDED, sizes.SLOTS - slots)):
        raise InputError(
            f"'{key}' adds {count:,} columns to the model, counting each visit and each level, and the limit here is "
            f"{most}. Name fewer."
        )
