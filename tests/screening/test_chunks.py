"""Every way of running a screen gives the same numbers: to the last digit, or on a cluster to rounding error."""

import pytest
from distributed import LocalCluster
from pandas.testing import assert_frame_equal

from fimlreport import InputError
from fimlreport.api.study import Screen
from fimlreport.screening import chunks
from tests.screens import keys, lose_low_values, screen_table

TABLE = lose_low_values(screen_table(80, missing=0))


@pytest.fixture(autouse=True)
def four_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "MOST_FEATURES", 20)


def assert_same(screen, exactly=True):
    plain = Screen(TABLE, **keys())
    assert "detection_curve" in set(plain.estimates.method)
    closeness = {"check_exact": True} if exactly else {"check_exact": False, "rtol": 1e-9, "atol": 1e-12}
    assert_frame_equal(screen.estimates, plain.estimates, **closeness)
    assert_frame_equal(screen.hits, plain.hits, **closeness)


def test_on_two_cores():
    assert_same(Screen(TABLE, jobs=2, **keys()))


def test_on_a_dask_cluster():
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **options) as cluster:
        assert_same(Screen(TABLE, scheduler=cluster.scheduler_address, **keys()), exactly=False)
        with cluster.get_client() as client:
            (executed,) = client.run(lambda dask_worker: dask_worker.state.executed_count).values()
        assert executed >= 4


def test_an_interrupted_screen_resumes(tmp_path):
    def interrupt(step, done):
        if done >= 0.75:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Screen(TABLE, checkpoints=tmp_path, progress=interrupt, **keys()).table_files()
    cut = min(tmp_path.iterdir())
    cut.write_bytes(cut.read_bytes()[:500])
    steps = []
    assert_same(Screen(TABLE, checkpoints=tmp_path, progress=lambda step, done: steps.append(step), **keys()))
    assert steps == ["Chunk 3 of 4", "Chunk 4 of 4"]  # the one that was cut short, and the last


@pytest.mark.parametrize(
    ("table", "changes"),
    [(TABLE.assign(**{"rna.G0": 1.0}), {}), (TABLE.assign(age=TABLE.age**2), {}), (TABLE, {"likelihood": "ml"})],
)
def test_chunks_of_another_study_are_not_used(tmp_path, table, changes):
    Screen(TABLE, checkpoints=tmp_path, **keys()).table_files()
    steps = []
    Screen(table, checkpoints=tmp_path, progress=lambda *step: steps.append(step), **keys(**changes)).table_files()
    assert len(steps) == 4


def test_no_jobs_is_refused():
    with pytest.raises(InputError, match="'jobs' cannot be 0"):
        Screen(TABLE, jobs=0, **keys())
