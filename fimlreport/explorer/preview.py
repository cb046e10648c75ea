"""The first rows of the main table, under each column's role."""

from fnmatch import fnmatchcase

from markupsafe import Markup

from fimlreport.data.dataset import Dataset
from fimlreport.explorer.choices import Choices
from fimlreport.explorer.edits import is_of_layer
from fimlreport.notes import counted
from fimlreport.spec.text import tidy

ROWS = 3
MOST_COLUMNS = 24
UNUSED = "not used"
MEASURED = "measured"
ROLES = {
    "id": "participant",
    "sample": "sample",
    "time": "time",
    "outcomes": MEASURED,
    "auxiliary": "borrowed from",
    "block": "block",
    "cluster": "cluster",
    "subgroups": "subgroup",
    "eligible_until": "last visit",
    "covariance_by": "covariances",
    "subset": "chooses rows",
    "explain_by": "checked against",
}


def role_of(name: str, choices: Choices, layer: str = "") -> str:
    """Return what the study does with a column, in a word or two."""
    keys = choices.keys
    if name in choices.predictors:
        return "groups" if name == choices.focus else "adjusted for"
    by_visit = [each for columns in keys.get("visit_columns", {}).values() for each in columns]
    for key, role in ROLES.items():
        value = keys.get(key) or ()
        entries = [value] if isinstance(value, str) else [*value, *(by_visit if key == "outcomes" else ())]
        if any(entry in (name, layer) or ("*" in entry and fnmatchcase(name, entry)) for entry in entries if entry):
            return role
    return UNUSED


def layer_role(layer: str, choices: Choices) -> str:
    """Return the first of `outcomes` and `auxiliary` that has any of a layer's columns, or nothing."""
    keys = choices.keys
    uses = (key for key in ("outcomes", "auxiliary") if any(is_of_layer(name, layer) for name in keys.get(key, ())))
    return next(uses, "")


def preview(choices: Choices) -> Markup:
    """Return the table. Of many columns it shows the first, and every later one that has a part in the design."""
    if choices.dataset is None:
        return Markup()
    table = choices.dataset.tables[0]
    design = set(choices.predictors) | {value for value in choices.keys.values() if isinstance(value, str)}
    places = [place for place, name in enumerate(table.header) if name and (place < MOST_COLUMNS or name in design)]
    columns = [
        (
            role_of(table.header[place], choices, table.layers[place] if table.layers else ""),
            table.header[place],
            [_short(cell) for cell in table.series(place).head(ROWS).tolist()],
        )
        for place in places
    ]
    for layer in choices.dataset.spec.layers:
        about = [counted(_width(choices.dataset, layer), "column"), *[""] * ROWS]
        columns.append((ROLES.get(layer_role(layer, choices), UNUSED), f"{layer} (a further table)", about))
    roles = _row("td", [Markup('<span data-role="{0}">{0}</span>').format(role) for role, _, _ in columns])
    names = _row("th", [name for _, name, _ in columns])
    cells = (_row("td", [own[row] for _, _, own in columns]) for row in range(min(ROWS, len(table.lines))))
    size = f"{table.name}: {counted(len(table.lines), 'row')} and {counted(len(table.header), 'column')}"
    if len(table.header) > MOST_COLUMNS:
        size += f", of which {len(places)} are shown"
    frame = Markup('<figcaption>{}.</figcaption><div class="scroll" tabindex="0"><table>{}</table></div>')
    return frame.format(size, Markup().join([roles, names, *cells]))


def _width(dataset: Dataset, layer: str) -> int:
    return sum(name.startswith(f"{layer}.") for name in dataset.columns)


def _short(cell: object) -> str:
    text = f"{cell:.5g}" if isinstance(cell, float) and cell % 1 > 0 else tidy(cell)
    return text if len(text) <= 20 else f"{text[:19]}…"


def _row(tag: str, cells: list[str]) -> Markup:
    cell = Markup(f"<{tag}>{{}}</{tag}>")
    return Markup("<tr>{}</tr>").format(Markup().join(cell.format(each) for each in cells))
