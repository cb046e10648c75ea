"""The Scenarios tab: the report's section, with the scenarios' differences in the words of the controls."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from fimlreport.analysis.scenarios import Analyse, scenario_analyses
from fimlreport.analysis.study import Analysis
from fimlreport.api.sensitivity import ScenariosView
from fimlreport.disclosure.boundary import shown
from fimlreport.display.blocks import Block, TableBlock
from fimlreport.display.redaction import redacted
from fimlreport.explorer.labels import Place, label_of, word_of
from fimlreport.explorer.messages import fields_of, in_words
from fimlreport.spec import Spec
from fimlreport.spec.keys import SHARED

CURVE = ("sensitivity", "curve")


def scenario_blocks(analysis: Analysis, analyse: Analyse) -> Iterator[Block]:
    """Yield the section's blocks. `analyse` gives the pinned studies, which the study's own view would refit."""
    for block in ScenariosView(analysis, analyse).blocks():
        if isinstance(block, TableBlock) and "assumptions" in block.data:
            specs = [shown(each).panel.spec for each in scenario_analyses(analysis, analyse).values()]
            rows = [(row[0], words) for row, words in zip(block.rows, _differences(specs), strict=True)]
            yield redacted(analysis, replace(block, caption="Where the scenarios differ.", rows=rows))
        else:
            yield block


def _settings(spec: Spec) -> dict[Place, Any]:
    """Return the value of each control that is set."""
    settings: dict[Place, Any] = {}
    for key, value in spec.keys().items():
        if isinstance(value, dict) and value and fields_of(key) and key not in SHARED:
            settings |= {(key, name): each for name, each in value.items()}
        elif key not in SHARED:
            settings[key,] = value
    return settings


def _differences(specs: list[Spec]) -> list[str]:
    """Return each study's values of the controls on which they do not all agree."""
    settings = list(map(_settings, specs))
    places = dict.fromkeys(place for each in settings for place in each)
    differing = [place for place in places if any(each.get(place) != settings[0].get(place) for each in settings)]
    said = ((f"{label_of(place)}: {_value(place, each.get(place))}" for place in differing) for each in settings)
    return ["; ".join(each) or "As on screen" for each in said]


def _value(place: Place, value: Any) -> str:
    if value is None:
        default = Spec.model_fields[place[0]].default if len(place) == 1 else None
        return word_of(str(default)) if isinstance(default, str | float) else "not set"
    if place == CURVE:
        return ", ".join(text for part, text in value.items() if part != "term")
    return word_of(value) if isinstance(value, str) and place[0] in ("likelihood", "trend") else in_words(value, place)
