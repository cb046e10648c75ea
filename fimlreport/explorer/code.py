"""A study as the Python that makes it."""

from pathlib import Path

from fimlreport.spec import Spec
from fimlreport.spec.study_file import relative_to


def python_for(spec: Spec) -> str:
    """Paths are relative to the working folder. Values go through repr, so users' text stays text."""
    keys = relative_to(spec, Path.cwd()).keys()
    lines = [f"    {key}={value!r}," for key, value in keys.items() if key != "screen"]
    lines = lines if spec.data else ["    data,  # your DataFrame", *lines]
    opening = f"study = fimlreport.{'Screen' if spec.screen else 'Study'}("
    return "\n".join(["import fimlreport", "", opening, *lines, ")", "study.compare()"])
