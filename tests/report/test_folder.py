import json
import os
import re
from hashlib import sha256
from itertools import count
from pathlib import Path

import pytest

from fimlreport import InputError, Spec
from fimlreport.errors import RunError
from fimlreport.report.folder import OutputFolder


def test_a_file_of_the_users_is_never_touched(tmp_path):
    (tmp_path / "estimates.csv").write_text("mine")
    (tmp_path / "study.yaml").write_text("mine")
    folder = OutputFolder(tmp_path)
    with pytest.raises(InputError, match="did not write it"):
        folder.publish({"results.json": b"new", "estimates.csv": b"new"})
    assert folder.resolved_study(Spec(outcomes="y"), None) == {}
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {
        "estimates.csv": "mine",
        "study.yaml": "mine",
    }


def test_our_own_file_is_replaced_and_an_edited_one_is_kept(tmp_path):
    folder = OutputFolder(tmp_path)
    folder.publish({"report.ipynb": b"first", "report.html": b"first"})
    (tmp_path / "report.ipynb").write_text("edited")
    remarks = folder.publish({"report.ipynb": b"second", "report.html": b"second"})
    found = {file.name: file.read_text() for file in tmp_path.glob("report*")}
    assert found == {"report.ipynb": "second", "report.html": "second", "report.edited.ipynb": "edited"}
    assert len(remarks) == 1


def test_a_full_disk_leaves_earlier_results_whole(tmp_path, monkeypatch):
    folder, write = OutputFolder(tmp_path), Path.write_bytes
    folder.publish({"a": b"first", "b": b"first"})

    def fill_up(path, content):
        if path.name == "b":
            raise OSError(28, "No space left on device")
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(RunError, match="No space"):
        folder.publish({"a": b"second", "b": b"second"})
    assert [file.read_text() for file in tmp_path.glob("?")] == ["first", "first"]
    assert len(list(tmp_path.iterdir())) == 3


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.name != ".fimlreport.json"}


def test_a_runs_own_list_of_ids_goes_with_its_estimates(tmp_path):
    folder = OutputFolder(tmp_path)
    folder.publish({"estimates.csv": b"first", "next_assays.csv": b"ids"})
    (remark,) = folder.publish({"estimates.csv": b"second"})
    assert "next_assays.csv" in remark
    assert contents(tmp_path) == {"estimates.csv": b"second"}


@pytest.mark.parametrize("from_the_run", [b"ids", b"other ids"])
def test_the_list_from_next_outlasts_a_run_that_writes_one_and_a_run_that_does_not(tmp_path, from_the_run):
    folder = OutputFolder(tmp_path)
    folder.publish({"next_assays.csv": b"ids"}, standalone=["next_assays.csv"])
    folder.publish({"estimates.csv": b"first", "next_assays.csv": from_the_run})
    folder.publish({"estimates.csv": b"second"})
    name = "next_assays.csv" if from_the_run == b"ids" else "next_assays.earlier.csv"
    assert contents(tmp_path) == {"estimates.csv": b"second", name: b"ids"}


def test_next_keeps_a_runs_list_and_renews_its_own(tmp_path):
    folder = OutputFolder(tmp_path)
    folder.publish({"estimates.csv": b"run", "next_assays.csv": b"run"})
    for content in (b"first", b"second"):
        folder.publish({"next_assays.csv": content}, standalone=["next_assays.csv"])
    assert contents(tmp_path) == {
        "estimates.csv": b"run",
        "next_assays.earlier.csv": b"run",
        "next_assays.csv": b"second",
    }


def test_a_list_whose_writer_the_manifest_does_not_name_is_kept(tmp_path):
    (tmp_path / "next_assays.csv").write_bytes(b"ids")
    (tmp_path / ".fimlreport.json").write_text(json.dumps({"files": {"next_assays.csv": sha256(b"ids").hexdigest()}}))
    assert OutputFolder(tmp_path).publish({"estimates.csv": b"new"}) == []
    assert contents(tmp_path) == {"estimates.csv": b"new", "next_assays.csv": b"ids"}


EARLIER = dict.fromkeys(["estimates.csv", "hits.csv", "report.html", "report.ipynb", "results.json"], b"first")
LATER = dict.fromkeys(["estimates.csv", "report.html", "report.ipynb", "results.json", "sensitivity.csv"], b"second")


@pytest.fixture
def used(tmp_path):
    """A folder with earlier results, of which one is edited and one is not renewed."""
    OutputFolder(tmp_path).publish(EARLIER)
    (tmp_path / "report.ipynb").write_bytes(b"edited")
    return tmp_path


def assert_the_next_run_finds_it_whole(folder):
    assert contents(folder) == EARLIER | {"report.ipynb": b"edited"}
    remarks = OutputFolder(folder).publish(LATER)
    assert [remark for remark in remarks if "edited" in remark] == [
        f"{folder / 'report.ipynb'} had been edited, and is kept as report.edited.ipynb."
    ]
    assert contents(folder) == LATER | {"report.edited.ipynb": b"edited"}


@pytest.mark.parametrize("held", [*EARLIER, ".fimlreport.json"])
def test_a_file_that_is_open_elsewhere_is_named_and_the_folder_stays_whole(used, monkeypatch, held):
    """Windows refuses to move or replace a file that Excel has open."""

    def refusing(move):
        def attempt(source, target):
            if used / held in (Path(source), Path(target)):
                raise PermissionError(13, "The file is being used by another process", str(source), None, str(target))
            return move(source, target)

        return attempt

    with monkeypatch.context() as windows:
        for name in ("rename", "replace"):
            windows.setattr(os, name, refusing(getattr(os, name)))
        with pytest.raises(InputError, match=rf"Cannot replace {re.escape(str(used / held))}: .*Close it"):
            OutputFolder(used).publish(LATER)
    assert_the_next_run_finds_it_whole(used)


@pytest.mark.parametrize("failing", range(len(EARLIER) + len(LATER) + 2))
def test_a_failure_at_any_move_is_undone(used, monkeypatch, failing):
    moves = count()
    rename = os.rename

    def attempt(source, target):
        if next(moves) == failing:
            raise OSError(5, "Input/output error")
        return rename(source, target)

    monkeypatch.setattr(os, "rename", attempt)
    with pytest.raises(RunError, match="Earlier results are as they were"):
        OutputFolder(used).publish(LATER)
    assert_the_next_run_finds_it_whole(used)
