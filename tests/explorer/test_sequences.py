"""Whatever the user does, in any order: what is saved runs and gives what is on screen, and each step can be undone."""

import random
from pathlib import Path

import pytest

from fimlreport import Study, explore
from fimlreport.explorer.app import Explorer
from fimlreport.explorer.autosave import Autosave
from fimlreport.explorer.pages import as_page
from fimlreport.explorer.state import data_file
from tests.explorer.trial import (
    KEYS,
    buttons,
    choose,
    control,
    find,
    open_feature,
    pick_file,
    pin,
    pins,
    press,
    settled,
    slide,
    text,
    turn_to,
    within,
    write_proteins,
)


def has(explorer, name):
    return any(f"fiml-{name}" in each._dom_classes for each in within(settled(explorer).widget))


def can_press(explorer, label):
    return any(each.description == label and not each.disabled for each in buttons(settled(explorer).widget))


def from_menu(key):
    def act(explorer, rng):
        settled(explorer)._form.open(key)
        row = explorer._form._rows[key]
        if row.layout.display != "none":
            menu = [each for each in within(row) if type(each).__name__ == "Dropdown"][-1]
            choose(explorer, key, rng.choice(menu.options)[1])

    return act


def press_if_possible(label):
    return lambda explorer, rng: can_press(explorer, label) and press(explorer, label)


def type_confidence(explorer, rng):
    choose(explorer, "confidence", rng.choice(["0.8", "0.9", "", "95"]), "Text")


def drop_an_outcome(explorer, rng):
    for tags in (each for each in within(control(explorer, "outcomes")) if type(each).__name__ == "TagsInput"):
        tags.value = tags.value[1:] or tags.value


def move_slider(explorer, rng):
    if "Sensitivity" in dict(find(explorer.widget, "tabs").options) and not explorer._session.shown.error:
        turn_to(explorer, "Sensitivity")
        if has(explorer, "delta"):
            slide(explorer, rng.uniform(-2, 2), rng.choice(find(explorer.widget, "delta", "Dropdown").options)[0])


def add_pin(explorer, rng):
    if can_press(explorer, "Pin scenario"):
        pin(explorer, rng.choice(["", "A", "null"]))


def click_pin(explorer, rng):
    if pins(explorer):
        rng.choice(buttons(find(explorer.widget, "pins"))).click()


def toggle_layer(explorer, rng):
    if explorer._session.state.draft.keys.get("layers"):
        press(explorer, "✕", control(explorer, "layers"))
    else:
        pick_file(explorer, "layers", "assay.csv")
        choose(explorer, "layers", "outcomes")


def copy_data(explorer, rng):
    copy = Path(f"copy{rng.randrange(1000)}.csv")
    copy.write_bytes(Path(data_file(explorer._session.state.main.keys)).read_bytes())
    pick_file(explorer, "data", copy.resolve())


def change_feature(explorer, rng):
    if has(explorer, "feature") and can_press(explorer, "← All features"):
        press(explorer, "← All features")
    elif not explorer._session.shown.error:
        open_feature(explorer, f"GENE{rng.randrange(3)}x")


IN_BOTH = [
    *map(from_menu, ("reference", "likelihood")),
    *map(press_if_possible, ("Undo", "Redo")),
    *(type_confidence, move_slider, add_pin, click_pin),
]
IN_STUDY = [*IN_BOTH, *map(from_menu, ("outcomes", "covariance", "focus")), drop_an_outcome, toggle_layer, copy_data]
IN_STUDY += [move_slider, add_pin, toggle_layer]
IN_SCREEN = [*IN_BOTH, change_feature, change_feature, change_feature]


def on_screen(explorer):
    """The numbers of the study, of its pins and of its slider."""
    shown = {"Summary": find(turn_to(explorer, "Summary"), "content").value}
    if "Scenarios" in dict(find(explorer.widget, "tabs").options):
        shown["Scenarios"] = text(find(turn_to(explorer, "Scenarios"), "content"))
        turn_to(explorer, "Sensitivity")
        shown["slider"] = has(explorer, "sentence") and text(find(explorer.widget, "sentence"))
    return shown


def check_saving(explorer):
    file = Path(explorer._session.state.draft.file)
    before = file.exists() and file.read_bytes()
    said = press(explorer, "Save study")
    if explorer._session.shown.error:
        assert said.startswith("Nothing was written")
        assert (file.exists() and file.read_bytes()) == before
        return
    assert said.startswith(f"Saved {file.name}.")
    shown = on_screen(explorer)
    saved = Study.load(file)
    assert as_page(saved.summary().blocks()) == shown["Summary"]
    assert on_screen(explore(file)) == shown


def run(explorer, autosave, actions, seed, steps):
    rng = random.Random(seed)
    for step in range(1, steps + 1):
        before = settled(explorer)._session.history
        rng.choice(actions)(explorer, rng)
        after = settled(explorer)._session.history
        if len(after.past) == len(before.past) + 1 and not after.future:
            shown = text(find(explorer.widget, "content"))
            press(explorer, "Undo")
            assert explorer._session.state.draft == before.present.draft
            press(explorer, "Redo")
            assert explorer._session.state == after.present
            assert after.present.tab != before.present.tab or text(find(explorer.widget, "content")) == shown
        if step % 6 == 0:
            check_saving(explorer)
    restarted = settled(Explorer(None, autosave))
    assert restarted._session.state.draft == settled(explorer)._session.state.draft
    assert restarted._session.shown.refusal == explorer._session.shown.refusal
    assert explorer._session.shown.error or on_screen(restarted) == on_screen(explorer)


@pytest.mark.parametrize("seed", range(3))
def test_in_a_study(table, seed):
    table[["id", "other"]].assign(other=table.other.mask(table.index % 5 == 0)).to_csv("assay.csv", index=False)
    Study("trial.csv", **KEYS, methods=["fiml", "delta"]).save("study.yaml")
    autosave = Autosave("a tab")
    run(Explorer("study.yaml", autosave), autosave, IN_STUDY, seed, 18)


@pytest.mark.parametrize("seed", range(1))
def test_in_a_screen(table, tmp_path, seed):
    Path("trial.csv").unlink()
    write_proteins(tmp_path)
    autosave = Autosave("a tab")
    explorer = Explorer("samples.csv", autosave)
    explorer.change(methods=["available_case", "fiml"])
    run(explorer, autosave, IN_SCREEN, seed, 18)
