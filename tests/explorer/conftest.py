import pytest

from tests.explorer.trial import trial


@pytest.fixture
def table(tmp_path, tmp_path_factory, monkeypatch):
    """The trial, also as trial.csv in the working folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("JPY_SESSION_NAME", raising=False)
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path_factory.mktemp("jupyter")))
    trial().to_csv("trial.csv", index=False)
    return trial()


@pytest.fixture
def notebook(table, tmp_path, monkeypatch):
    """The explorer is opened from a notebook, so it has an autosave."""
    monkeypatch.setenv("JPY_SESSION_NAME", str(tmp_path / "work.ipynb"))
