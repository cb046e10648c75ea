"""Controls for single values and lists. Each shows a plain value, and calls `changed` with the next; None clears it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import ipywidgets as widgets
import yaml

from fimlreport.errors import InputError
from fimlreport.explorer.choices import Choices
from fimlreport.explorer.labels import Place, word_of
from fimlreport.explorer.parts import box, button, on_value, set_options, silently
from fimlreport.spec import Keys
from fimlreport.spec.study_file import parse_yaml

Changed = Callable[[Any], None]
Edit = Callable[[Keys], None]  # for a control that sets several keys at once
MOST_IN_MENU = 200
FEW_TAGS = 5  # More than these get a button that clears them all.
MOST_TAGS = 300  # More than these would stall the browser.


class Control(ABC):
    widget: widgets.Widget

    @abstractmethod
    def show(self, value: Any, choices: Choices) -> None: ...

    def accepts(self, value: Any) -> bool:
        """Say whether it can show this value, which is not None."""
        return not isinstance(value, list | dict)


class Switch(Control):
    def __init__(self, changed: Changed, default: bool) -> None:
        self._default = default
        self.widget = on_value(widgets.Checkbox(default, indent=False), changed)

    def show(self, value: Any, choices: Choices) -> None:
        self.widget.value = self._default if value is None else bool(value)


class Menu(Control):
    """This control chooses one of a few fixed words."""

    def __init__(self, changed: Changed, place: Place, words: Sequence[str], default: str | None) -> None:
        self._place = place
        self._words = words
        self._default = default
        self.widget = on_value(widgets.Dropdown(), lambda word: changed(word or None))

    def accepts(self, value: Any) -> bool:
        return isinstance(value, str) or (isinstance(value, list) and len(value) == 1 and isinstance(value[0], str))

    def show(self, value: Any, choices: Choices) -> None:
        word = (value[0] if isinstance(value, list) else value) or self._default or ""
        blank = [] if self._default else [""]
        words = dict.fromkeys([*blank, *choices.words(self._place, self._words), word])
        set_options(self.widget, [(word_of(each) or "Automatic", each) for each in words], word)


class Picker:
    """A name is picked from a menu. Where there are many, a search box over the menu narrows it, through all of them.

    With no names to pick from, it is typed.
    """

    def __init__(self, picked: Callable[[str], None], prompt: str = "", blank: bool = True) -> None:
        self._picked = picked
        self._prompt = prompt
        self._blank = [""] if blank else []
        self._name = ""
        self._names: Sequence[str] | None = None
        self._menu = on_value(widgets.Dropdown(), picked)
        self._text: Any = None  # Few pickers need one.
        self.widget = box()

    def _typed(self, text: str) -> None:
        if self._names is None:
            self._picked(text)
        else:
            with silently():
                self.show(self._name, self._names)

    def show(self, name: str, names: Sequence[str] | None) -> None:
        self._name = name
        self._names = names
        prompt = self._prompt
        has_text = names is None or len(names) > MOST_IN_MENU
        if has_text:
            self._text = self._text or on_value(widgets.Text(), self._typed)
            self._text.continuous_update = names is not None
            self._text.placeholder = prompt if names is None else f"Search {len(names):,} names"
        if names is None:
            self._text.value = name
            self.widget.children = (self._text,)
            return
        if has_text and (query := self._text.value.strip()):
            names = _found(query, names)
            prompt = f"{len(names):,} found…"
        menu = dict.fromkeys([*self._blank, *names[:MOST_IN_MENU], name])
        set_options(self._menu, [(each or prompt, each) for each in menu], name)
        self.widget.children = (self._text, self._menu) if has_text else (self._menu,)


def _found(query: str, names: Sequence[str]) -> list[str]:
    """Return the names that hold the query, the shortest first. A pattern such as m_* is itself the first."""
    pieces = query.casefold().replace("*", " ").split()
    found = sorted((name for name in names if all(piece in name.casefold() for piece in pieces)), key=len)
    return [query, *found] if "*" in query else found


class Name(Control):
    """This control takes a column, a level or free text."""

    def __init__(self, changed: Changed, place: Place) -> None:
        self._place = place
        self._picker = Picker(lambda name: changed(name.strip() or None))
        self.widget = self._picker.widget

    def show(self, value: Any, choices: Choices) -> None:
        self._picker.show("" if value is None else str(value), choices.for_value(self._place, many=False))


class Names(Control):
    """A list shows as tags that can be removed, reordered or typed, over a menu of names that could be added."""

    def __init__(self, changed: Changed, place: Place, words: Sequence[str] | None) -> None:
        self._place = place
        self._words = words
        self._tags = on_value(widgets.TagsInput(allow_duplicates=False), lambda tags: changed(list(tags) or None))
        self._adder = Picker(lambda name: changed(list(dict.fromkeys([*self._chosen, name.strip()]))), "Add…")
        self._chosen: list[str] = []
        self._clear = button("", lambda: changed(None))
        self.widget = box()

    def accepts(self, value: Any) -> bool:
        return isinstance(value, str) or (isinstance(value, list) and all(isinstance(each, str) for each in value))

    def show(self, value: Any, choices: Choices) -> None:
        chosen = self._chosen = [value] if isinstance(value, str) else [name for name in value or () if name]
        names = choices.words(self._place, self._words) if self._words else choices.for_value(self._place, many=True)
        taken = set(chosen)
        self._tags.value = chosen[:MOST_TAGS]
        self._clear.description = f"Clear all {len(chosen):,}"
        self._adder.show("", None if names is None else [name for name in names if name not in taken])
        tags = [self._tags] if 0 < len(chosen) <= MOST_TAGS else []
        clear = [self._clear] if len(chosen) > FEW_TAGS else []
        self.widget.children = (*tags, self._adder.widget, *clear)


class Typed(Control):
    """Numbers, and whatever has no control of its own, are typed as in the study file."""

    def __init__(self, changed: Changed, prompt: str, is_list: bool = False) -> None:
        self._is_list = is_list
        text = widgets.Text(continuous_update=False, placeholder=prompt)
        self.widget = on_value(text, lambda typed: changed(self._parsed(typed.strip())))

    def accepts(self, value: Any) -> bool:
        return True

    def _parsed(self, text: str) -> Any:
        try:
            return parse_yaml(f"[{text}]" if self._is_list and text and text[0] != "[" else text, "")
        except InputError:
            return text  # The study refuses it, with a message that names its key.

    def show(self, value: Any, choices: Choices) -> None:
        if self._parsed(self.widget.value.strip()) != value:
            text = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=10**9).strip()[1:-1]
            self.widget.value = "" if value is None else text


class AsInFile(Typed):
    """A value that no control suits, such as a matrix. It shows only where a study file or Python has set one."""


class Number(Typed):
    def accepts(self, value: Any) -> bool:
        return not isinstance(value, list | dict)
