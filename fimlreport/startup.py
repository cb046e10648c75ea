"""Settings that make a short-lived process of our own quick. They are never applied to a user's Python session."""

import atexit
import ctypes
import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import LazyLoader

OBJECTS_PER_COLLECTION = 50_000
M_TRIM_THRESHOLD = -1  # as in malloc.h
M_MMAP_THRESHOLD = -3
LARGEST_REUSED = 2**25  # bytes, which is the most that the library allows
# SciPy, Beautiful Soup, papermill and jsonschema import these for features that we seldom or never reach.
SELDOM_USED = ("numpy.f2py", "numpy.testing", "soupsieve", "charset_normalizer", "requests", "isoduration", "idna")


class _SeldomUsedFinder:
    """Finds the modules in `SELDOM_USED`, and has each one run when something in it is first asked for."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in SELDOM_USED else None
        if spec and spec.loader:
            spec.loader = LazyLoader(spec.loader)
        return spec


def defer_imports() -> None:
    """Put off the imports in `SELDOM_USED` until they are needed. They take a tenth of a small study's time."""
    sys.meta_path.insert(0, _SeldomUsedFinder())


def collect_rarely() -> None:
    """Search for garbage seldom, and not at exit. Nearly all objects here are modules' own, which stay to the end."""
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)


def preload(*modules: str) -> None:
    """Import modules with all that they need, and keep their objects out of every search for garbage."""
    gc.disable()
    try:
        for module in modules:
            import_module(module)
        gc.freeze()
    finally:
        gc.enable()


def keep_freed_memory() -> None:
    """Have the GNU C library reuse the memory of freed arrays. Fetching it anew is a fifth of a large job."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED)
        mallopt(M_TRIM_THRESHOLD, 8 * LARGEST_REUSED)


@contextmanager
def without_modules(*names: str) -> Iterator[None]:
    """Hide these modules from libraries that import them, if they are installed, for features that we do not use."""
    hidden = [name for name in names if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None makes the import fail
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]
