"""Every pair of features works, or is refused with the reason.

The suite draws a sample of the pairs, seeded from the commit. pytest's header gives the `PAIRS_SEED` that repeats it.
`PAIRS=all pytest tests/pairs` runs them all, and `-k` then picks a feature.
"""

import json
import os
import random
import re
from functools import cache
from itertools import combinations

import pytest

from fimlreport import Spec
from tests.pairs.data import write_tables
from tests.pairs.features import ALREADY_SO, BASE, FEATURES, Rivals, merged, study_keys
from tests.pairs.results import results_of

DATA_SEED = 0  # the exemptions in `ALREADY_SO` hold for these data
SAMPLE = 10


def can_meet(*names):
    try:
        return bool(merged(*(part for name in names for part in (FEATURES[name].needs, FEATURES[name].keys))))
    except Rivals:
        return False


PAIRS = [pair for pair in combinations(FEATURES, 2) if can_meet(*pair)]
DRAWN = PAIRS if os.environ.get("PAIRS") == "all" else random.Random(os.environ["PAIRS_SEED"]).sample(PAIRS, SAMPLE)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    write_tables(folder, DATA_SEED)
    kept = cache(lambda text: results_of(json.loads(text), folder))
    return lambda *parts: kept(json.dumps(study_keys(*parts), sort_keys=True))


def names(text, keys):
    """Whether `text` quotes one of these keys, alone or with its value."""
    inner = [key for value in keys.values() if isinstance(value, dict) for key in value if "_" in key]
    return any(re.search(rf"'(\w+: )?{key}[':]", text) for key in (*keys, *inner))


def ignored(feature, without, added):
    """The results that the feature should have changed, and left as they were with no word why."""
    said = [text for code, text in added.notes if code == "unused_key" or (code, text) not in without.notes]
    if any(names(note, feature.keys) for note in said):
        return []
    given = [part for part in feature.changes if added.parts.get(part)]
    if "factors" in feature.keys and any(code == "mi_covariance" for code, _ in added.notes):
        given = [part for part in given if part != "mi"]  # the note says that imputation ignores the structure
    return [part for part in given if added.parts[part] == without.parts.get(part)] if given else ["everything"]


def test_every_key_has_a_feature():
    assert {*BASE, *(key for feature in FEATURES.values() for key in feature.keys)} == set(Spec.model_fields)


@pytest.mark.parametrize("name", FEATURES)
def test_a_feature_works_alone(name, run):
    feature = FEATURES[name]
    added = run(feature.needs, feature.keys)
    assert not added.refusal
    assert not ignored(feature, run(feature.needs), added)


@pytest.mark.parametrize("pair", DRAWN, ids="+".join)
def test_a_pair_works_or_is_refused_by_name(pair, run):
    first, second = (FEATURES[name] for name in pair)
    needs = merged(first.needs, second.needs)
    both = run(needs, first.keys, second.keys)
    if both.refusal:
        assert names(both.refusal, merged(needs, first.keys, second.keys)), both.refusal
        return
    for name, feature, other in ((pair[0], first, second), (pair[1], second, first)):
        implied = merged(needs, other.keys) == merged(needs, other.keys, feature.keys)
        if not (implied or {*pair} & {*ALREADY_SO.get(name, ())}):
            assert not ignored(feature, run(needs, other.keys), both), name
