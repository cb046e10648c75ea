"""The notebook and page templates that come with the package."""

from pathlib import Path

from fimlreport.notes import listed
from fimlreport.spec import Spec


def templates() -> Path:
    """Inside the package when it is installed, beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "templates" if (package / "templates").is_dir() else package.parent / "templates"


def template_for(spec: Spec) -> Path:
    return templates() / ("screen.ipynb" if spec.screen else "longitudinal.ipynb" if spec.time else "layers.ipynb")


def title_of(spec: Spec) -> str:
    if spec.title:
        return spec.title
    # With layers, the main table is only a sheet of samples.
    name = listed(spec.layers) if spec.layers else spec.data.file.name.split(".")[0] if spec.data else ""
    return "Missing-data report" + f": {name}" * bool(name)


def page_text(pattern: str) -> str:
    """The page's scripts or stylesheets, as one."""
    return "\n".join(file.read_text(encoding="utf-8") for file in sorted((templates() / "page").glob(pattern)))
