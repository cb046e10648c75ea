"""Controls for the study's main roles. Each may set several keys that hang together."""

from functools import partial
from pathlib import Path
from typing import Any

import ipywidgets as widgets

from fimlreport.atomic_files import numbered
from fimlreport.data.validation.labels import name_words
from fimlreport.explorer.choices import Choices, with_value
from fimlreport.explorer.controls import Control, Edit, Menu, Names, Picker
from fimlreport.explorer.edits import is_of_layer
from fimlreport.explorer.fields import TableFile, spec_schema
from fimlreport.explorer.file_picker import FilePicker
from fimlreport.explorer.parts import box, button, close_all, html, on_value, styled
from fimlreport.explorer.preview import layer_role

USES = [("Analyse it", "outcomes"), ("Only borrow from it", "auxiliary"), ("Do not use it", "")]


class FocusControl(Control):
    """The focus. A column that is no predictor yet takes the place of the one that was the focus."""

    def __init__(self, edit: Edit) -> None:
        self._edit = edit
        self._choices: Choices
        self._picker = Picker(self._chosen, "None")
        self.widget = self._picker.widget

    def _chosen(self, name: str) -> None:
        choices = self._choices
        keys = choices.keys
        changes: dict[str, Any] = {"contrasts": None, "focus": name or None}
        if "sensitivity" in keys:
            changes["sensitivity"] = with_value(keys["sensitivity"], "reference", None) or None
        if not keys.get("formula") and name not in choices.predictors:
            others = [each for each in choices.predictors if each != choices.focus]
            changes |= {"focus": None, "predictors": [*filter(None, [name]), *others] or None}
            for key in ("outcomes", "auxiliary"):
                changes[key] = [each for each in keys.get(key, ()) if each != name] or None
        self._edit(changes)

    def show(self, value: Any, choices: Choices) -> None:
        self._choices = choices
        self._picker.show(choices.focus or "", choices.predictors if choices.keys.get("formula") else choices.design)


class Reference(Control):
    """The first of the focus's levels."""

    def __init__(self, edit: Edit) -> None:
        self._edit = edit
        self._choices: Choices
        self._picker = Picker(self._chosen, blank=False)
        self.widget = self._picker.widget

    def _chosen(self, level: str) -> None:
        choices = self._choices
        levels = list(dict.fromkeys([level, *choices.focus_levels]))
        self._edit({"categorical": choices.keys.get("categorical", {}) | {choices.focus: levels}})

    def show(self, value: Any, choices: Choices) -> None:
        self._choices = choices
        self._picker.show(next(iter(choices.focus_levels), ""), choices.focus_levels)


class Covariates(Control):
    """The predictors other than the focus."""

    def __init__(self, edit: Edit) -> None:
        self._edit = edit
        self._choices: Choices
        self._names = Names(self._chosen, ("predictors",), None)
        self.widget = self._names.widget

    def _chosen(self, names: list[str] | None) -> None:
        choices = self._choices
        focus = [choices.focus] if choices.focus in choices.predictors else []
        self._edit({"predictors": list(dict.fromkeys([*focus, *(names or ())])) or None})

    def show(self, value: Any, choices: Choices) -> None:
        self._choices = choices
        self._names.show([name for name in value or () if name != choices.focus], choices)


class Layers(Control):
    """Each further table has its file, and a menu for what it is used for."""

    def __init__(self, edit: Edit) -> None:
        self._edit = edit
        self._choices: Choices
        self._rows: dict[str, tuple[TableFile, Any, Any]] = {}
        self._adder = FilePicker(self._add, "Add a table…")
        self.widget = box()

    def _add(self, file: str) -> None:
        keys = self._choices.keys
        layers = keys.get("layers", {})
        stem = "_".join(name_words(Path(file).name.split(".")[0]).split()) or "assay"
        name = next(each for each in numbered(stem, "_") if each not in layers)
        self._edit({"layers": layers | {name: file}, "outcomes": keys.get("outcomes") or [name]})

    def _set(self, name: str, source: Any) -> None:
        self._edit({"layers": with_value(self._choices.keys.get("layers", {}), name, source) or None})

    def _use(self, name: str, use: str) -> None:
        changes = {}
        for key in ("outcomes", "auxiliary"):
            others = [each for each in self._choices.keys.get(key, ()) if not is_of_layer(each, name)]
            changes[key] = [*others, name] if key == use else others or None
        self._edit(changes)

    def _row(self, name: str) -> tuple[TableFile, Any, Any]:
        file = TableFile(spec_schema()["$defs"]["Source"]["properties"], ("layers", name), partial(self._set, name))
        use = styled(on_value(widgets.Dropdown(options=USES), partial(self._use, name)), "use")
        heading = box(html(name), use, button("✕", partial(self._set, name, None), "Remove", "remove"), name="row")
        return file, use, box(heading, file.widget, name="entry")

    def show(self, value: Any, choices: Choices) -> None:
        self._choices = choices
        old = self._rows
        self._rows = {name: old.get(name) or self._row(name) for name in value or ()}
        for name, (file, use, _) in self._rows.items():
            file.show(value[name], choices)
            use.value = layer_role(name, choices)
        self._adder.show("", choices.folder)
        self.widget.children = [*(row for _, _, row in self._rows.values()), self._adder.widget]
        close_all(row for name, (_, _, row) in old.items() if name not in self._rows)


class Normalisation(Control):
    """A menu for each layer of a screen."""

    def __init__(self, edit: Edit) -> None:
        self._edit = edit
        self._value: dict[str, str] = {}
        self._rows: dict[str, tuple[Menu, Any]] = {}
        self.widget = box()

    def _row(self, layer: str) -> tuple[Menu, Any]:
        def chosen(method: str | None) -> None:
            self._edit({"normalise": with_value(self._value, layer, method) or None})

        methods = spec_schema()["properties"]["normalise"]["additionalProperties"]["enum"]
        menu = Menu(chosen, ("normalise",), methods, None)
        return menu, box(html(layer), menu.widget, name="entry")

    def show(self, value: Any, choices: Choices) -> None:
        self._value = value or {}
        self._rows = {name: self._rows.get(name) or self._row(name) for name in (*choices.outcomes, *self._value)}
        for name, (menu, _) in self._rows.items():
            menu.show(self._value.get(name), choices)
        self.widget.children = [row for _, row in self._rows.values()]
