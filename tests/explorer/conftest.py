import pytest

from tests.explorer.trial import trial


@pytest.fixture
def table(tmp_path, monkeypatch):
    """The trial, also as trial.csv in the working folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("JPY_SESSION_NAME", raising=False)
    trial().to_csv("trial.csv", index=False)
    return trial()
