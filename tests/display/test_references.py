import ast
import re
from pathlib import Path

import fimlreport
from fimlreport.display.references import REFERENCES

CITATION = re.compile(r"(?:^|\(|; )((?:von )?[A-Z][\w-]+(?: and \w+| et al\.)? (?:19|20)\d\d)(?=$|[;)])")


def texts(file):
    """Every string but the docstrings."""
    nodes = list(ast.walk(ast.parse(file.read_text(encoding="utf-8"))))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    return [str(node.value) for node in nodes if isinstance(node, ast.Constant) and node not in docstrings]


def test_every_citation_has_a_reference_and_every_reference_is_cited():
    files = [file for file in Path(fimlreport.__file__).parent.rglob("*.py") if file.name != "references.py"]
    assert {key for file in files for text in texts(file) for key in CITATION.findall(text)} == set(REFERENCES)
