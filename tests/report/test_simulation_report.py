import re

from fimlreport import Simulator


def test_the_report_has_the_sections_and_the_list_stands_apart(tmp_path):
    model = {"participants": 150, "visits": 3, "errors": "skewed", "missing": [{"kind": "dropout", "share": 0.4}]}
    study = Simulator(**model).study(methods=["fiml"], measure_next={"costs": {"y": 25}})
    html = study.report(tmp_path).read_text(encoding="utf-8")
    for part in (
        "own patterns</h2>",
        "Do the intervals hold?",
        "What to measure next</h2>",
        "at a cost of",
        "Bootstrap",
    ):
        assert part in html
    assert "could not be finished" not in html
    assert not re.search(r"\bSIM\d{3}\b", html)
    assert not (tmp_path / "next_assays.csv").exists()
