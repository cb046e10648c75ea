"""The Word file opens, and says what the page says."""

import io
import subprocess
import sys
import zipfile

import docx
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from fimlreport import InputError, Screen, Study
from fimlreport.display import blocks, words
from fimlreport.display.contents import STUDY_SECTIONS
from fimlreport.display.word import WordDocument
from fimlreport.report import manuscript
from fimlreport.report.folder import OutputFolder
from tests.explorer.trial import KEYS, trial
from tests.screens import keys, screen_table

QUICK = {"methods": ["complete_case", "fiml", "delta"], "simulation": {"replicates": 0}}


def tables_of(document):
    return [[[" ".join(cell.text.split()) for cell in row.cells] for row in table.rows] for table in document.tables]


def text_of(document):
    cells = (cell for table in tables_of(document) for row in table for cell in row)
    return "\n".join([*(paragraph.text for paragraph in document.paragraphs), *cells])


@pytest.fixture(scope="module")
def out(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("word")
    trial().to_csv(folder / "trial.csv", index=False)
    Study(folder / "trial.csv", **KEYS | QUICK).save(folder / "study.yaml")
    done = command("run", "study.yaml", "--word", "-o", "out", cwd=folder)
    assert done.returncode == 0, done.stderr
    assert "report.docx" in done.stdout
    return folder / "out"


def test_it_holds_every_table_and_figure_of_the_page(out):
    document = docx.Document(out / "report.docx")
    page = BeautifulSoup((out / "report.html").read_text(), "html.parser")

    def unordered(rows):  # a page puts the lead method's column first
        return [sorted(row) for row in rows]

    on_page = [
        unordered([cell.get_text() for cell in row.select("th, td")] for row in table.select("tr"))
        for table in page.select("table")
    ]
    assert len(on_page) > 8
    assert sorted(map(unordered, tables_of(document))) == sorted(on_page)
    described = [shape._inline.docPr.get("descr") for shape in document.inline_shapes]
    assert sorted(described) == sorted(image["alt"] for image in page.select("img"))


def test_its_main_text_has_the_methods_the_participants_and_the_estimate(out):
    document = docx.Document(out / "report.docx")
    main = text_of(document).partition("\nSupplement\n")[0]
    order = ["Methods\nWe ", "References", "Figure 1. Flow of participants", "Table 1. ", "Summary"]
    assert sorted(order, key=main.index) == order
    lead = pd.read_csv(out / "estimates.csv").query("method == 'fiml' and outcome == 'late' and term == 'arm[drug]'")
    assert words.estimate_text(next(lead.itertuples())) in text_of(document)
    assert "Table S1. " in text_of(document)


def test_the_sections_that_it_moves_exist():
    moved = {*manuscript.FIRST, *manuscript.RESULTS, *manuscript.FOR_THE_PAGE}
    assert moved <= {section.name for section in STUDY_SECTIONS}


@pytest.mark.parametrize("private", [False, True])
def test_a_screen_has_its_hits_and_names_nobody_unless_asked(private, tmp_path):
    odd = "<w:p>&\x01\uffff{0}"
    table = screen_table().rename(columns=lambda name: name.replace("G0", odd))
    screen = Screen(table, **keys(include_participants=private, title="Without P0001", methods=["fiml"]))
    screen.to_word(tmp_path / "paper.docx")
    document = docx.Document(tmp_path / "paper.docx")
    best = next(screen.hits.itertuples())
    assert any(words.estimate_text(best) in row for table in tables_of(document) for row in table)
    assert "<w:p>&??{0}" in text_of(document)
    assert "Benjamini and Hochberg" in text_of(document)
    with zipfile.ZipFile(io.BytesIO((tmp_path / "paper.docx").read_bytes())) as parts:
        assert any(b"P0001" in parts.read(name) for name in parts.namelist() if name.endswith("xml")) == private
    assert ("For private use" in text_of(document)) == private


def test_a_long_table_points_to_no_download():
    document = WordDocument("Title")
    document.add(
        blocks.table("Numbers.", pd.DataFrame({"n": range(blocks.MOST_ROWS + 1)}), {"n": lambda row: str(row.n)})
    )
    text = text_of(docx.Document(io.BytesIO(document.content())))
    assert f"Table 1. Numbers. Only the first {blocks.MOST_ROWS} rows are here.\n" in text


def test_fit_says_that_it_writes_none(command, out):
    done = command("fit", "study.yaml", "--word", cwd=out.parent)
    assert "No Word file was written" in done.stdout


def test_a_later_report_clears_it_away_unless_it_was_edited(tmp_path):
    folder = OutputFolder(tmp_path)
    report = {"estimates.csv": b"", "report.html": b""}
    folder.publish(report | {"report.docx": b"first"})
    folder.publish({"estimates.csv": b"from fit"})
    assert (tmp_path / "report.docx").exists()
    folder.publish(report)
    assert not list(tmp_path.glob("*.docx"))
    folder.publish(report | {"report.docx": b"second"})
    (tmp_path / "report.docx").write_bytes(b"the manuscript")
    folder.publish(report | {"report.docx": b"third"})
    assert (tmp_path / "report.edited.docx").read_bytes() == b"the manuscript"


def test_a_users_own_word_file_is_refused_before_any_work(tmp_path):
    (tmp_path / "report.docx").write_bytes(b"mine")
    with pytest.raises(InputError, match=r"report\.docx exists"):
        Study(trial(), **KEYS, word=True).report(tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["report.docx"]


def test_nothing_else_loads_the_library():
    code = "import sys, fimlreport.api.study, fimlreport.report.notebook; print('docx' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
