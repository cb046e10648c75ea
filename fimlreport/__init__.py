"""Full-information maximum likelihood for studies with missing values, in one shareable report."""

from importlib import import_module

from fimlreport.version import __version__ as __version__

TYPE_CHECKING = False  # `typing` is slow to import, and the command cannot yet catch Ctrl-C
if TYPE_CHECKING:
    from fimlreport.api.planning import Plan
    from fimlreport.api.pooled import pool
    from fimlreport.api.simulator import Simulator
    from fimlreport.api.study import Screen, Study
    from fimlreport.errors import InputError
    from fimlreport.explorer.app import explore
    from fimlreport.spec import Spec

__all__ = ["InputError", "Plan", "Screen", "Simulator", "Spec", "Study", "explore", "pool"]

# Imported on first use, so that the command line starts without NumPy and pandas.
_HOMES = {
    "InputError": "errors",
    "Spec": "spec",
    "Study": "api.study",
    "Screen": "api.study",
    "Plan": "api.planning",
    "Simulator": "api.simulator",
    "pool": "api.pooled",
    "explore": "explorer.app",
    "load_ipython_extension": "explorer.magics",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'fimlreport' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"fimlreport.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
