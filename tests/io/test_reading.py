import csv
import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fimlreport import Study
from fimlreport.io.numerals import column_numbers
from fimlreport.io.table import LIMITS
from tests.data.tables import CSV, KEYS, TABLE, assert_is_the_study, notes, refusal, written

HEADER, *ROWS = CSV.splitlines()
FORMS = {
    "byte-order mark, CRLF": ("\ufeff" + CSV).replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "UTF-16 with tabs": CSV.replace(",", "\t").encode("utf-16"),
    "Windows-1252": ("Étude à 5 µg\n" + CSV).encode("cp1252"),
    "semicolons, decimal commas": TABLE.to_csv(index=False, sep=";", decimal=","),
    "semicolons, decimal points": TABLE.to_csv(index=False, sep=";"),
    "tabs, decimal commas": TABLE.to_csv(index=False, sep="\t", decimal=","),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "all quoted": TABLE.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "space before quotes": TABLE.to_csv(index=False, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "title": 'Table S2\n"Units, as logs",,\n\n' + CSV,
    "sep line": "sep=;\n" + CSV.replace(",", ";"),
    "units": "\n".join([HEADER, ",,years,pg/mL,pg/mL,pg/mL", *ROWS]),
    "empty rows and columns": "\n".join(f",{line},," for line in [HEADER, *ROWS[:3], ",,,,,", *ROWS[3:]]) + "\n\n \n",
    "totals and a footnote": CSV + "Mean,,50,6,6,6\nMax,,70,9,9,9\n\nValues are on a log scale\n",
    "R write.csv": TABLE.to_csv(na_rep="NA", quoting=csv.QUOTE_NONNUMERIC),
    "R write.table": TABLE.to_csv(sep=" ", na_rep="NA", index_label=False),
    "R row names as id": TABLE.set_index("id").to_csv(sep="\t", na_rep="NA", index_label=False),
    "names in another case": "\n".join([" ID,Arm ,AGE,Y1,Y 2,Y3", *ROWS]),
    "no empty cells at the ends": "\n".join(line.rstrip(",") for line in CSV.splitlines()),
    "separator after each row": "\n".join([HEADER, *(f"{line}," for line in ROWS)]),
    "lines within a cell": TABLE.assign(remark="one,\ntwo").to_csv(index=False),
    "samples in columns": TABLE.set_index("id").T.to_csv(),
    **{f"missing as {word}": TABLE.to_csv(index=False, na_rep=word) for word in ("n/a", " NA", "NULL", "None", "-")},
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_values_that_were_written(form, tmp_path):
    assert_is_the_study(written(tmp_path, FORMS[form]))


def test_gzip(tmp_path):
    assert_is_the_study(written(tmp_path, gzip.compress(CSV.encode()), "data.csv.gz"))


def test_typographic_minus_signs_are_utf8(tmp_path):
    text = TABLE.assign(y1=-TABLE.y1).to_csv(index=False).replace("-", "−")
    np.testing.assert_array_equal(Study(written(tmp_path, text), **KEYS).panel.y[:, 0], -TABLE.y1)


def test_guesses_are_shown_and_can_be_overridden(tmp_path):
    study = Study(written(tmp_path, "Title\n" + FORMS["semicolons, decimal commas"] + "Total;;;1;2;3\n"), **KEYS)
    assert "UTF-8 text separated by semicolons; header in row 2; decimal comma" in str(
        list(study.participants().blocks())
    )
    assert "last_row: 33" in notes(study)["foot_rows"].message
    assert "Total" in Study({"file": tmp_path / "data.csv", "last_row": 33}, id="id", outcomes="y1").panel.ids
    path = written(tmp_path, ("Исследование\n" + CSV).replace(",", ":").encode("koi8-r"))
    assert_is_the_study({"file": path, "separator": ":", "encoding": "koi8-r", "header_row": 2})


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("P9,drug,50,5,1,6.2,7.3", "7 cells under a header of 6"),
        ("P9,drug,50,5,1,6.2,", "7 cells under a header of 6"),
        ("P9,drug,5.1,6.2,7.3", "5 cells under a header of 6"),
        ('P9,drug,50,5.1,6.2,"7.3', "quotation mark"),
        ("P9,drug,50,5.1,QC fail,7.3", "column 'y2': 'QC fail' is not a number"),
        ('P9,drug,50,"5,123",6.2,7.3', "could be 5123 or 5.123"),
    ],
)
def test_a_bad_row_is_refused_by_its_number(row, words, tmp_path):
    message = refusal(written(tmp_path, "\n".join(["Title", HEADER, *ROWS[:4], "", row, *ROWS[4:]])))
    assert "data.csv, row 8" in message
    assert words in message


def test_unquoted_decimal_commas_are_not_taken_for_row_names(tmp_path):
    path = written(tmp_path, "id,y\n" + "".join(f"P{i},{i},5\n" for i in range(9)))
    assert "3 cells under a header of 2" in refusal(path, outcomes="y", predictors=())


def test_thousands_need_evidence_or_a_key(tmp_path):
    path = written(tmp_path, "id;y\na;1.234\nb;987\nc;2.500\n")
    assert "could be 1234 or 1.234" in refusal(path, outcomes="y", predictors=())
    assert Study({"file": path, "thousands": "."}, outcomes="y").panel.y[:, 0].tolist() == [1234, 987, 2500]
    path = written(tmp_path, 'id,y\na,"1,234"\nb,987.5\nc,"2,500.25"\n')
    assert Study(path, outcomes="y").panel.y[:, 0].tolist() == [1234, 987.5, 2500.25]


@given(st.lists(st.integers(-(10**11), 10**11), min_size=1), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_numbers_read_back(hundredths, marks):
    texts = [f"{value / 100:,.2f}".translate(str.maketrans(",.", marks)) for value in hundredths]
    assert column_numbers(texts, marks[1], "") == [value / 100 for value in hundredths]


@given(st.sampled_from(",;\t|"), st.sampled_from(".,"), st.sampled_from(["\n", "\r\n"]), st.permutations(list(TABLE)))
def test_any_dialect_and_order_of_columns(tmp_path_factory, separator, decimal, end, columns):
    text = TABLE[list(columns)].to_csv(index=False, sep=separator, decimal=decimal, lineterminator=end)
    assert_is_the_study(written(tmp_path_factory.mktemp("dialect"), text))


def test_ids_and_levels_stay_as_typed(tmp_path):
    table = pd.DataFrame({"arm": ["None", "A"] * 2, "id": ["007", "7", "7.0", "1E3"], "y": [1.5, 2, 3, 5]})
    panel = Study(written(tmp_path, table.to_csv(index=False)), id="id", outcomes="y", predictors="arm").panel
    assert panel.ids == ("007", "7", "7.0", "1E3")
    assert panel.variables["arm"].levels == ("A", "None")


def test_one_column_whose_name_has_a_space(tmp_path):
    assert Study(written(tmp_path, "IL 6\n1.5\n2\n"), outcomes="IL 6").panel.y[:, 0].tolist() == [1.5, 2]


def test_a_row_of_na_is_a_participant_and_an_empty_row_is_not(tmp_path):
    assert Study(written(tmp_path, "a,b\n1,2\nNA,NA\n,\n3,5\n"), outcomes=["a", "b"]).panel.participants_read == 3


@pytest.mark.parametrize(
    ("limit", "name"), [("bytes", "data.csv"), ("bytes", "data.csv.gz"), ("cells", "data.csv"), ("columns", "data.csv")]
)
def test_limits(limit, name, tmp_path, monkeypatch):
    monkeypatch.setitem(LIMITS, limit, {"bytes": len(CSV) - 1, "cells": 100, "columns": 5}[limit])
    content = gzip.compress(CSV.encode()) if name.endswith("gz") else CSV
    assert f"{name} is over the limit" in refusal(written(tmp_path, content, name))


@pytest.mark.parametrize("suffix", ["csv.gz", "xlsx", "sav", "dta", "xpt", "parquet", "h5ad", "csv"])
def test_a_damaged_file_is_refused_by_name(suffix, tmp_path):
    assert f"data.{suffix}" in refusal(written(tmp_path, bytes(range(256)) * 9, f"data.{suffix}"))
