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
