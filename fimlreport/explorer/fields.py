"""A control for any key, from its JSON schema in `Spec`. Groups and mappings nest the controls of their values."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import ipywidgets as widgets
from markupsafe import Markup

from fimlreport.explorer.choices import Choices, with_value
from fimlreport.explorer.controls import AsInFile, Changed, Control, Menu, Name, Names, Number, Picker, Switch, Typed
from fimlreport.explorer.file_picker import FilePicker
from fimlreport.explorer.labels import READING, Place, hint_of, label_of
from fimlreport.explorer.messages import plain
from fimlreport.explorer.parts import box, button, html, silently, styled
from fimlreport.spec import Spec

Schema = dict[str, Any]
ENTRIES = {
    "paths": "an outcome to explain",
    "contrasts": "a name",
    "visit_columns": "an outcome",
    "missing": "codes for one column",
}
ON_THE_SLIDER = ("sensitivity", "curve")  # Its control is the menu over the slider.


@cache
def spec_schema() -> Schema:
    return Spec.model_json_schema()


def control_for(schema: Schema, place: Place, changed: Changed) -> Control:
    """Return the control that suits the schema of the value at `place`."""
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
        return Menu(changed, place, words, default)
    if kind == "boolean":
        return Switch(changed, bool(default))
    if kind == "string":
        return Name(changed, place)
    if kind in ("integer", "number"):
        return Number(changed, "" if default is None else str(default))
    if items.get("type") == "string":
        if place == ("covariance",):  # Its list is one choice, and then others to fall back on.
            return Menu(changed, place, _words(items), None)
        return Names(changed, place, _words(items))
    if items.get("type") in ("integer", "number"):
        return Typed(changed, "Numbers, with commas between", is_list=True)
    if schema.get("properties", {}).get("file", {}).get("format") == "path":
        return TableFile(schema["properties"], place, changed)
    if "properties" in schema:
        return Group(schema["properties"], place, changed)
    if isinstance(schema.get("additionalProperties"), dict):
        return KeyedRows(schema["additionalProperties"], place, changed)
    return AsInFile(changed, "")


def _words(schema: Schema) -> list[str]:
    return list(schema.get("enum", [schema["const"]] if "const" in schema else []))


class Either(Control):
    """A value may be of several kinds. Every kind is offered until one is chosen."""

    def __init__(self, controls: Sequence[Control]) -> None:
        self._controls = controls
        self.widget = box()

    def show(self, value: Any, choices: Choices) -> None:
        if value is None:
            shown = [each for each in self._controls if not isinstance(each, AsInFile)]
        else:
            shown = [each for each in self._controls if each.accepts(value)][:1]
        for control in shown:
            control.show(value, choices)
        self.widget.children = [control.widget for control in shown]


class Group(Control):
    """A group shows named keys, each under its label and description."""

    def __init__(self, schemas: dict[str, Schema], place: Place, changed: Changed) -> None:
        self._values: dict[str, Any] = {}
        self.controls = {
            key: control_for(schema, (*place, key), partial(self._set, changed, key))
            for key, schema in schemas.items()
            if (*place, key) != ON_THE_SLIDER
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
    """Put a control under its label and hint."""
    hint = plain(hint_of(place, schema.get("description", "")))
    label = html(Markup("<strong>{}</strong> {}").format(label_of(place), hint), "label")
    row = box(label, control.widget, name="switch" if isinstance(control, Switch) else "field")
    return styled(row, f"key-{place[-1]}")


def lazy_accordion(makers: dict[str, Callable[[], Any]]) -> Any:
    """Return an accordion whose folds are made when they are first opened, as there are hundreds of widgets in all."""
    accordion = widgets.Accordion([box() for _ in makers], titles=tuple(makers))

    def opened(change: Any) -> None:
        if change.new is not None and not accordion.children[change.new].children:
            accordion.children[change.new].children = (makers[accordion.titles[change.new]](),)

    accordion.observe(opened, "selected_index")
    return accordion


class TableFile(Control):
    """A table's file stands over the folded keys that say how to read it. `picked` takes a new file, if it is given."""

    def __init__(
        self, schemas: dict[str, Schema], place: Place, changed: Changed, picked: Callable[[str], None] | None = None
    ) -> None:
        self._options: Group | None = None
        self._shown: tuple[dict[str, Any], Choices]

        def replaced(file: str) -> None:
            changed(self._shown[0] | {"file": file})

        def options() -> Any:
            self._options = Group({key: schema for key, schema in schemas.items() if key != "file"}, place, changed)
            with silently():
                self._options.show(*self._shown)
            return self._options.widget

        self.picker = FilePicker(picked or replaced, "Choose a file…", studies=place == ("data",))
        self._fold = styled(lazy_accordion({READING: options}), "reading")
        self._clear = [button("Use none", partial(changed, None), name="link")] if place == ("feature_map",) else []
        self.widget = box()

    def show(self, value: Any, choices: Choices) -> None:
        keys = {"file": value} if isinstance(value, str) else value or {}
        self._shown = keys, choices
        self.picker.show(keys.get("file", ""), choices.folder)
        if self._options:
            self._options.show(keys, choices)
        self.widget.children = (self.picker.widget, self._fold, *self._clear) if value else (self.picker.widget,)


class KeyedRows(Control):
    """A mapping has a row for each entry, and a menu that adds one. A row with no value is not part of the study."""

    def __init__(self, schema: Schema, place: Place, changed: Changed) -> None:
        self._schema = schema
        self._place = place
        self._changed = changed
        self._values: dict[str, Any] = {}
        self._rows: dict[str, tuple[Control, Any]] = {}
        self._empty: list[str] = []
        self._choices: Choices
        entry = "a level" if len(place) > 1 and place[-1] != "where" else ENTRIES.get(place[0], "a column")
        self._adder = Picker(self._add, f"Add {entry}…")
        self.widget = box()

    def accepts(self, value: Any) -> bool:
        return isinstance(value, dict)

    def _add(self, name: str) -> None:
        if not (name := name.strip()):
            return
        self._empty.append(name)
        self._set(name, self._choices.levels(name) or None if self._place == ("categorical",) else None)

    def _set(self, name: str, value: Any) -> None:
        self._changed(with_value(self._values, name, value) or None)

    def _remove(self, name: str) -> None:
        self._empty = [each for each in self._empty if each != name]
        self._set(name, None)

    def _row(self, name: str) -> tuple[Control, Any]:
        control = control_for(self._schema, (*self._place, name), partial(self._set, name))
        heading = box(
            html(f"{name}, through:" if self._place == ("paths",) else name),
            button("✕", partial(self._remove, name), "Remove", "remove"),
            name="row",
        )
        return control, box(heading, control.widget, name="entry")

    def show(self, value: Any, choices: Choices) -> None:
        self._values = value if isinstance(value, dict) else {}
        self._choices = choices
        self._empty = [name for name in self._empty if name not in self._values]
        self._rows = {name: self._rows.get(name) or self._row(name) for name in (*self._values, *self._empty)}
        for name, (control, _) in self._rows.items():
            control.show(self._values.get(name), choices)
        names = choices.for_entries(self._place)
        self._adder.show("", None if names is None else [name for name in names if name not in self._rows])
        self.widget.children = [*(row for _, row in self._rows.values()), self._adder.widget]
