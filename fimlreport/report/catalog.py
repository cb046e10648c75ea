"""The notebook and page templates that come with the package."""

from pathlib import Path

from fimlreport.notes import listed
from fimlreport.spec import Keys, Spec


def templates() -> Path:
    """Return the templates' folder, which is inside the package when it is installed and beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "templates" if (package / "templates").is_dir() else package.parent / "templates"


def title_of(spec: Spec, withheld: Keys | None = None) -> str:
    """Return the study's own title, or else one that names its files. `withheld` stands in for keys that hold ids."""
    withheld = withheld or {}
    if spec.title:
        return str(withheld.get("title", spec.title))
    if "data" in withheld or "layers" in withheld:
        return "Missing-data report"
    # With layers, the main table is only a sheet of samples.
    name = listed(spec.layers) if spec.layers else spec.data.file.name.split(".")[0] if spec.data else ""
    return f"Missing-data report: {name}" if name else "Missing-data report"


def page_text(pattern: str) -> str:
    """Return the page's scripts or stylesheets, joined into one text."""
    return "\n".join(file.read_text(encoding="utf-8") for file in sorted((templates() / "page").glob(pattern)))
