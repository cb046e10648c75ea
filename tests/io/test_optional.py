import shlex
import sys

import pytest

from fimlreport import InputError, Study
from tests.studies import layers_table


def test_an_absent_library_is_named_with_a_line_for_this_very_python(tmp_path, monkeypatch):
    layers_table().to_excel(tmp_path / "book.xlsx", index=False)
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    monkeypatch.setattr(sys, "executable", "/my 'env'/bin/python")
    with pytest.raises(InputError, match=r"book\.xlsx") as refused:
        Study(tmp_path / "book.xlsx", outcomes="y1").fit()
    words = shlex.split(str(refused.value).partition("Install it with: ")[2])
    assert "/my 'env'/bin/python" in words
    assert words[-1] == "python-calamine"
