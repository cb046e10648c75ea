"""Over the pairs of features that bear on a count, the record agrees with the raw table.

The suite draws a sample of them, as `test_pairs` does. `PAIRS=all` runs them all.
"""

import os
import random

import pytest

from fimlreport import InputError, Study
from fimlreport.display.sections.methods import methods_sentences
from fimlreport.display.sections.summary import answers
from fimlreport.record.study import record_of
from fimlreport.spec.study_file import to_yaml
from tests.pairs.counts import raw_study
from tests.pairs.data import VISITS, write_tables
from tests.pairs.features import FEATURES, study_keys
from tests.pairs.test_pairs import DATA_SEED, PAIRS

COUNTED = {
    *("layers", "subset", "time", "visits", "visit_columns", "eligible_until", "baseline", "changing_predictor"),
    *("incomplete_number", "incomplete_category", "interaction", "shared_effects", "auxiliary", "missing", "drop"),
    *("cluster", "methods", "primary", "logistic", "delta", "reference", "detection_limit", "upper_limit"),
}
ALL = [pair for pair in PAIRS if COUNTED.issuperset(pair)]
DRAWN = ALL if os.environ.get("PAIRS") == "all" else random.Random(os.environ["PAIRS_SEED"]).sample(ALL, 12)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("record")
    write_tables(folder, DATA_SEED)
    return folder


def analysed(raw, procedures):
    if procedures.lead == "available_case":
        return raw.has_outcome & ~raw.lacks.any(axis=1)
    left_out = [] if procedures.lead == "mi" else list(procedures.likelihood.left_out)
    return raw.has_outcome & ~raw.lacks[left_out].any(axis=1)


@pytest.mark.parametrize("pair", DRAWN, ids="+".join)
def test_the_record_agrees_with_the_raw_table(pair, folder):
    keys = study_keys(*(part for name in pair for part in (FEATURES[name].needs, FEATURES[name].keys)))
    (folder / "study.yaml").write_text(to_yaml(keys | {"imputation": {"m": 3}}))
    try:
        record = record_of(Study.load(folder / "study.yaml").analysis)
    except InputError:
        pytest.skip("test_pairs checks that this pair is refused by name")
    raw = raw_study(keys, folder)
    missing = int((raw.due & raw.values.isna()).sum().sum())
    expected = {
        "read": raw.read,
        "included": len(raw.values),
        "with_outcome": raw.has_outcome.sum(),
        "analysed": analysed(raw, record.procedures).sum(),
        "complete": raw.complete.sum(),
        "lacking": {name: count for name, count in raw.lacks.sum().items() if count},
        "lacking_any": raw.lacks.any(axis=1).sum(),
        "planned_values": raw.due.sum().sum(),
        "missing_values": missing,
        "under_limit": raw.under.sum().sum(),
        "over_limit": raw.over.sum().sum(),
        "values_of_complete_cases": raw.values[raw.complete].count().sum(),
    }
    assert {name: getattr(record.counts, name) for name in expected} == expected

    assert record.outcomes
    for finding in record.outcomes:
        slot = (finding.lead.outcome, int(finding.lead.time or VISITS[1]))
        assert (finding.due, finding.measured) == (raw.due[slot].sum(), raw.values[slot].count())
        if finding.comparison and finding.comparison.method == "complete_case":
            assert finding.comparison.n_observed == raw.values[slot][raw.complete].count()
        asked = [estimate for each in finding.requested for estimate in each.estimates]
        others = filter(None, [finding.comparison, finding.censored, *finding.shortcuts, *asked])
        assert {estimate.label for estimate in others} <= {finding.lead.label}

    text = " ".join([*(paragraph.text for paragraph in answers(record)), *methods_sentences(record)])
    assert f", {missing} (" in text
    assert f" in {expected['analysed']} " in text
