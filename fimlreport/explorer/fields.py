"""A control for any key, from its JSON schema in `Spec`. Groups and mappings nest the controls of their values."""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import ipywidgets as widgets
from markupsafe import Markup

from fimlreport.explorer.choices import Choices, Place, with_value
from fimlreport.explorer.controls import Changed, Control, File, Menu, Name, Names, Number, Picker, Switch, Typed
from fimlreport.explorer.parts import box, button, html, styled
from fimlreport.spec import Spec

Schema = dict[str, Any]
ENTRIES = {"layers": "a file", "contrasts": "a name", "visit_columns": "an outcome", "missing": "codes for one column"}


@cache
def spec_schema() -> Schema:
    return Spec.model_json_schema()


def control_for(schema: Schema, place: Place, changed: Changed) -> Control:
    default = schema.get("default")
    if "$ref" in schema:
        schema = spec_schema()["$defs"][schema["$ref"].rpartition("/")[2]]
    kind = schema.get("type")
    items = schema.get("items", {})
    if "anyOf" in schema:
        kinds = [each | {"default": default} for each in schema["anyOf"] if each.get("type") != "null"]
        controls = [control_for(each, place, changed) for each in kinds]
        return controls[0] if len(controls) == 1 else Either(controls)
    if words := _words(schema):
        return Menu(changed, words, default)
    if kind == "boolean":
        return Switch(changed, bool(default))
    if kind == "string":
        return File(changed, place) if schema.get("format") == "path" else Name(changed, place)
    if kind in ("integer", "number"):
        return Number(changed, "" if default is None else str(default))
    if items.get("type") == "string":
        if place == ("covariance",):  # its list is one choice, and then others to fall back on
            return Menu(changed, _words(items), None)
        return Names(changed, place, _words(items))
    if items.get("type") in ("integer", "number"):
        return Typed(changed, "Numbers, with commas between", is_list=True)
    if schema.get("properties", {}).get("file", {}).get("format") == "path":
        return Table(schema["properties"], place, changed)
    if "properties" in schema:
        return Group(schema["properties"], place, changed)
    if isinstance(schema.get("additionalProperties"), dict):
        return Entries(schema["additionalProperties"], place, changed)
    return Typed(changed, "Or type it as in the study file")


def _words(schema: Schema) -> list[str]:
    return list(schema.get("enum", [schema["const"]] if "const" in schema else []))


def _entry_name(place: Place) -> str:
    return "a level" if len(place) > 1 and place[-1] != "where" else ENTRIES.get(place[0], "a column")


class Either(Control):
    """A value of several kinds. Every kind is offered until one is chosen."""

    def __init__(self, controls: Sequence[Control]) -> None:
        self._controls = controls
        self.widget = box()

    def show(self, value: Any, choices: Choices) -> None:
        shown = [control for control in self._controls if value is None or control.accepts(value)]
        shown = shown if value is None else shown[:1]
        for control in shown:
            control.show(value, choices)
        self.widget.children = [control.widget for control in shown]


class Group(Control):
    """Named keys, each under its label and description."""

    def __init__(self, schemas: dict[str, Schema], place: Place, changed: Changed) -> None:
        self._values: dict[str, Any] = {}
        self.controls = {
            key: control_for(schema, (*place, key), partial(self._set, changed, key)) for key, schema in schemas.items()
        }
        self.widget = box(*(labelled((*place, key), schemas[key], each) for key, each in self.controls.items()))
        styled(self.widget, "group")

    def _set(self, changed: Changed, key: str, value: Any) -> None:
        changed(with_value(self._values, key, value) or None)

    def accepts(self, value: Any) -> bool:
        return isinstance(value, dict)

    def show(self, value: Any, choices: Choices) -> None:
        self._values = value if isinstance(value, dict) else {}
        for key, control in self.controls.items():
            control.show(self._values.get(key), choices)


def labelled(place: Place, schema: Schema, control: Control) -> Any:
    """The description loses its example in the study file's syntax, which a control does not need."""
    about = re.sub(r": \{.*", ".", schema.get("description", ""))
    title = place[-1].replace("_", " ").capitalize()
    label = html(Markup("<strong>{}</strong> {}").format(title, about), "label")
    row = box(label, control.widget, name="switch" if isinstance(control, Switch) else "field")
    return styled(row, f"key-{place[-1]}")


class Folds:
    """An accordion whose parts are made when they are first opened: there are hundreds of widgets in all."""

    def __init__(self, makers: dict[str, Callable[[], Any]]) -> None:
        self._makers = list(makers.values())
        self.widget = widgets.Accordion([box() for _ in makers], titles=tuple(makers))
        self.widget.observe(self._opened, "selected_index")

    def _opened(self, change: Any) -> None:
        if change.new is not None and not (part := self.widget.children[change.new]).children:
            part.children = (self._makers[change.new](),)


class Table(Control):
    """A file, over the folded keys that say how to read it."""

    def __init__(self, schemas: dict[str, Schema], place: Place, changed: Changed) -> None:
        self._file = File(changed, place)
        self._options = list[Group]()
        self._shown: tuple[dict[str, Any] | None, Choices]
        others = {key: schema for key, schema in schemas.items() if key != "file"}
        silent = False

        def options() -> Any:
            nonlocal silent
            self._options.append(Group(others, place, lambda value: None if silent else changed(value)))
            silent = True
            self._options[0].show(*self._shown)
            silent = False
            return self._options[0].widget

        self._fold = styled(Folds({"How to read the file": options}).widget, "reading")
        self.widget = box()

    def show(self, value: Any, choices: Choices) -> None:
        self._shown = {"file": value} if isinstance(value, str) else value, choices
        self._file.show((self._shown[0] or {}).get("file"), choices)
        for options in self._options:
            options.show(*self._shown)
        self.widget.children = (self._file.widget, self._fold) if value else (self._file.widget,)


class Entries(Control):
    """A mapping: a row for each entry, and a menu that adds one. A row with no value yet is not part of the study."""

    def __init__(self, schema: Schema, place: Place, changed: Changed) -> None:
        self._schema = schema
        self._place = place
        self._changed = changed
        self._values: dict[str, Any] = {}
        self._rows: dict[str, tuple[Control, Any]] = {}
        self._empty: list[str] = []
        self._choices: Choices
        self._adder = Picker(self._add, f"Add {_entry_name(place)}…")
        self.widget = box()

    def accepts(self, value: Any) -> bool:
        return isinstance(value, dict)

    def _add(self, name: str) -> None:
        if not (name := name.strip()):
            return
        if self._place == ("layers",):
            stem = Path(name).name.split(".")[0]
            self._set(Path(name).name if stem in self._values else stem, name)
        else:
            self._empty.append(name)
            self._set(name, self._choices.levels(name) or None if self._place == ("categorical",) else None)

    def _set(self, name: str, value: Any) -> None:
        self._changed(with_value(self._values, name, value) or None)

    def _remove(self, name: str) -> None:
        self._empty = [each for each in self._empty if each != name]
        self._set(name, None)

    def _row(self, name: str) -> tuple[Control, Any]:
        control = control_for(self._schema, (*self._place, name), partial(self._set, name))
        heading = box(html(name), button("✕", partial(self._remove, name), "Remove", "remove"), name="row")
        return control, box(heading, control.widget, name="entry")

    def show(self, value: Any, choices: Choices) -> None:
        self._values = value if isinstance(value, dict) else {}
        self._choices = choices
        self._rows = {name: self._rows.get(name) or self._row(name) for name in (*self._values, *self._empty)}
        for name, (control, _) in self._rows.items():
            control.show(self._values.get(name), choices)
        if self._place == ("layers",):
            self._adder.show("", choices.files(), lambda path: Path(path).name)
        else:
            names = choices.for_entries(self._place)
            self._adder.show("", None if names is None else [name for name in names if name not in self._rows])
        self.widget.children = [*(row for _, row in self._rows.values()), self._adder.widget]
