"""The keywords of the public classes, taken from the models that define and check them.

`help` and notebooks read a class's signature. Editors and type checkers read `keywords.pyi`, which
`python -m fimlreport.api.signatures > fimlreport/api/keywords.pyi` renews.
"""

import inspect
import textwrap
from inspect import Parameter
from typing import TypeVar

from fimlreport.screening.keys import TAKEN
from fimlreport.spec import Spec
from fimlreport.spec.planning import PlanOptions
from fimlreport.spec.simulated_study import SimulatedStudy

Class = TypeVar("Class", bound=type)
STUDY_FIELDS = {name: field for name, field in Spec.model_fields.items() if name != "data"}
FIELDS = {
    "Study": STUDY_FIELDS,
    "Screen": {name: field for name, field in STUDY_FIELDS.items() if name in TAKEN},
    "Plan": PlanOptions.model_fields,
    "Simulator": SimulatedStudy.model_fields,
}


def with_keywords(cls: Class) -> Class:
    """Put the class's keywords in its signature, in place of `**keys`, and describe each in its docstring."""
    _self, *parameters, _keys = inspect.signature(cls.__init__).parameters.values()  # type: ignore[misc]
    lines = [inspect.getdoc(cls) or "", "", "Keywords:", ""]
    for name, field in FIELDS[cls.__name__].items():
        default = Parameter.empty if field.is_required() else field.default
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default))
        # Four spaces make the list preformatted text on the site, where Markdown would take a glob's star for emphasis.
        entry = f"{name}: {field.description}"
        lines.append(textwrap.fill(entry, 80, initial_indent=" " * 4, subsequent_indent=" " * 8))
    cls.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    cls.__doc__ = "\n".join(lines)
    return cls


def stub() -> str:
    """Return the text of `keywords.pyi`. Its types are open, because the models accept many spellings of a value."""
    lines = ["# Written by fimlreport.api.signatures. Do not edit.", "from typing import Any, TypedDict"]
    for owner, fields in FIELDS.items():
        lines += ["", f"class {owner}Keywords(TypedDict, total=False):", *(f"    {name}: Any" for name in fields)]
    return "\n".join(lines)


if __name__ == "__main__":
    print(stub())
