"""A screen from the command line to the page."""

import base64
import gzip
import io
import json
import re

import numpy as np
import pandas as pd
import pytest

from fimlreport.api.study import Screen
from fimlreport.display.markup import to_html
from fimlreport.display.spreadsheet import LONG, to_csv
from fimlreport.report.folder import OutputFolder
from tests.screens import by_visit, keys, lose_low_values, screen_table

SECTIONS = [
    "summary",
    "top_features",
    "one_group_only",
    "compare",
    "missingness",
    "borrowing",
    "sample_checks",
    "flow",
    "baseline",
    "participants",
    "assumptions",
    "methods",
]


@pytest.fixture(scope="module")
def demo(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("screen")
    done = command("demo", "screen", "-o", "out", cwd=folder)
    assert done.returncode == 0, done.stderr
    return folder / "out"


def test_the_demo_finds_its_simulated_effects(demo):
    hits, results = pd.read_csv(demo / "hits.csv"), json.loads((demo / "results.json").read_text())
    assert results["primary"] == "fiml_auxiliary"
    is_true = hits.feature.str[4:].astype(int) <= np.where(hits.layer == "metabolite", 30, 120)
    assert hits.hit.sum() > 80
    assert is_true[hits.hit].mean() > 0.9
    assert (~is_true & (hits.layer == "metabolite") & (hits.available_case_q_value < 0.05)).sum() > 50
    text, binary = (
        pd.read_csv(demo / "estimates.csv", engine="pyarrow"),
        pd.read_parquet(demo / "estimates.parquet"),
    )
    np.testing.assert_array_equal(text.q_value, binary.q_value)
    assert not (demo / ".fimlreport-chunks").exists()


def test_the_report_is_small_and_safe_to_share(demo):
    page = (demo / "report.html").read_text()
    assert len(page.encode()) < 5_000_000
    files = (base64.b64decode(found) for found in re.findall(r'base64,([^"]+)"', page))
    inlined = "".join((gzip.decompress(file) if file.startswith(b"\x1f\x8b") else file).decode() for file in files)
    assert all(f"GENE{number:04}" in inlined for number in range(1, 2001, 50))
    text = re.sub(r'base64,[^"]+', "", page + inlined)  # any four letters turn up in base64 by chance
    assert not re.search(r"SIM\d|could not be finished", text)
    assert str(demo.parent) not in page + (demo / "report.ipynb").read_text()


def test_fit_with_jobs_writes_the_same_tables(demo, command, tmp_path):
    assert command("fit", demo / "study.yaml", "--jobs", 2, "-o", tmp_path).returncode == 0
    pd.testing.assert_frame_equal(*(pd.read_csv(each / "estimates.csv") for each in (tmp_path, demo)), rtol=1e-9)


def test_jobs_without_a_screen_is_refused(demo, command):
    done = command("fit", demo / "data.csv", "--outcomes", "x", "--jobs", 2)
    assert done.returncode == 2
    assert "--screen" in done.stderr


@pytest.mark.parametrize(
    ("table", "study"),
    [
        (screen_table(1, missing=0, changed=0), keys()),
        (screen_table(12, n=3, missing=0.4), keys()),
        (screen_table(12), keys(predictors=None)),
        (screen_table(12), keys(predictors=["age"], methods=["available_case"])),
        (
            lose_low_values(screen_table(60, missing=0)),
            keys(methods=["detection_curve"], contrasts={"c": {"drug": 1, "control": -1}}),
        ),
        (by_visit(), {"id": "id", "time": "visit", "outcomes": ["G*"], "formula": "arm + visit"}),
        (by_visit(), {"id": "id", "time": "visit", "outcomes": ["G*"], "predictors": ["arm"], "baseline": "V2"}),
        (by_visit(), {"id": "id", "time": "visit", "outcomes": ["G*"], "include_participants": True}),
    ],
)
def test_every_section_of_an_unusual_screen_is_made(table, study):
    screen = Screen(table.rename(columns=lambda name: name.replace("G0", "G<b>")), **study)
    page = "".join(to_html(block) for name in SECTIONS for block in getattr(screen, name)().blocks())
    text = re.sub('base64,[^"]+', "", page)
    assert not re.findall(r"could not be finished[^<]*|\bnan\b|<b>", text)
    assert ("P0001" in text) == ("include_participants" in study)
    assert json.loads(screen.table_files()["results.json"])["features"] == len(screen.features)


def test_a_long_table_is_written_like_a_short_one():
    short = pd.DataFrame(
        {"name": ["=1+1", 'é, "b"\n', None], "value": [1 / 3, np.nan, -np.inf], "hit": [True, False, True]}
    )
    written = to_csv(pd.concat([short] * LONG))
    assert written.startswith(b"\xef\xbb\xbfname,value,hit\n")
    pd.testing.assert_frame_equal(pd.read_csv(io.BytesIO(written)).head(3), pd.read_csv(io.BytesIO(to_csv(short))))


def test_a_later_run_clears_away_tables_that_are_not_its_own(tmp_path):
    folder = OutputFolder(tmp_path)
    folder.publish(dict.fromkeys(["estimates.csv", "hits.csv", "features.csv"], b"first"))
    (tmp_path / "hits.csv").write_text("edited")
    (tmp_path / "presence.csv").write_text("the user's own")
    folder.publish({"estimates.csv": b"second"})
    assert {file.name for file in tmp_path.glob("*.csv")} == {"estimates.csv", "hits.edited.csv", "presence.csv"}


def downloads(screen):
    """Every table that the page shows or offers."""
    blocks = [block for name in SECTIONS for block in getattr(screen, name)().blocks()]
    blocks += [inner for block in blocks for inner in getattr(block, "blocks", ())]
    return [block.data for block in blocks if isinstance(getattr(block, "data", None), pd.DataFrame)]


@pytest.mark.parametrize("private", [False, True])
def test_a_level_with_one_participant_is_shown_only_in_private(private):
    table = screen_table().assign(arm=lambda t: t.arm.mask(t.index == 0, "odd"))
    screen = Screen(table, **keys(include_participants=private))
    effects = [each for each in downloads(screen) if {"term", "estimate"} <= {*each}]
    assert {*pd.concat(effects).dropna(subset="estimate").term} == {"arm[drug]", *["arm[odd]"] * private}
    assert ("odd (0/1)" in repr(screen.one_group_only())) == private
    (levels,) = (each for each in downloads(screen) if "participants" in each and "level" in each)
    assert ("odd" in set(levels.level)) == private
    assert levels.participants.min() >= 3 or private
    assert ("are not shown" in repr(screen.summary())) != private
    assert screen.estimates.query("term == 'arm[odd]'").estimate.notna().any()


def test_a_lone_reference_leaves_no_test_to_show():
    screen = Screen(screen_table().assign(arm=["control"] + ["drug"] * 39), **keys())
    text = " ".join(" ".join(repr(getattr(screen, name)()) for name in SECTIONS).split())
    assert "no test to show" in text
    assert "could not be finished" not in text


@pytest.mark.parametrize("loading", [0, -0.3])
def test_the_summary_says_when_most_features_move_one_way(loading):
    table = screen_table(300, layers=["protein"], changed=0)
    table.loc[table.arm == "drug", table.columns[3:]] += loading
    text = " ".join(repr(Screen(table, **keys(["protein"], normalise={"protein": "none"})).summary()).split())
    assert ("lower where arm is drug" in text) == bool(loading)


def test_one_layer_is_not_said_to_borrow():
    screen = Screen(screen_table(layers=["protein"]), **keys(["protein"]))
    text = " ".join(f"{screen.compare()} {screen.methods()}".split())
    assert "nothing to borrow from" in text
    assert "covariance among its values" not in text


def test_a_feature_opens_without_reading_the_files_again(tmp_path):
    screen_table().to_csv(file := tmp_path / "data.csv", index=False)
    screen = Screen(file, **keys())
    read_again = screen.feature("G3", explain_by=["arm"]).fit().estimates
    file.unlink()
    pd.testing.assert_frame_equal(screen.feature("G3").fit().estimates, read_again)
