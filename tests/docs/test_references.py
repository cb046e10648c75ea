"""What the pages point to exists: other pages, headings, files, commands, flags and calls."""

import re
from urllib.parse import unquote, urlsplit

import pytest

import fimlreport
from tests.docs.commands import CHECKS, check_exists
from tests.docs.pages import PAGES, ROOT, anchors, blocks, inline_code, links

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
OWNERS = {"fimlreport": fimlreport, "study": fimlreport.Study, "screen": fimlreport.Screen}


def broken_links(page):
    for link in (link for link in map(urlsplit, links(page)) if not link.scheme):
        target = page.parent / unquote(link.path) if link.path else page
        if not target.exists() or (link.fragment and unquote(link.fragment) not in anchors(target)):
            yield link.geturl()


@each_page
def test_links_and_anchors_resolve(page):
    assert list(broken_links(page)) == []


def test_a_missing_page_or_heading_is_found(tmp_path):
    (page := tmp_path / "a.md").write_text("# Limits: `censored`\n[a](#limits-censored) [b](a.md#limits) ![c](b.png)")
    assert list(broken_links(page)) == ["a.md#limits", "b.png"]


def test_the_readme_lists_every_page_and_notebook():
    listed = {ROOT / urlsplit(link).path for link in links(PAGES[0])}
    assert {*PAGES[1:], *ROOT.glob("notebooks/*.ipynb")} - listed == set()


@each_page
def test_commands_calls_and_files_in_the_text_exist(page):
    for code in inline_code(blocks(page)):
        if " " in code and code.split()[0] in CHECKS:
            check_exists(code)
        elif call := re.match(rf"({'|'.join(OWNERS)})\.(\w+)\(", code):
            assert hasattr(OWNERS[call[1]], call[2]), code
        elif re.fullmatch(r"(tests|benchmarks|notebooks|templates|labextension|docs)/[\w./-]*", code):
            assert (ROOT / code).exists(), code


def test_the_python_page_names_the_whole_api():
    classes = (fimlreport.Study, fimlreport.Screen, fimlreport.Simulator, fimlreport.Plan)
    public = {*fimlreport.__all__, *(name for each in classes for name in dir(each) if not name.startswith("_"))}
    named = set(re.findall(r"\w+", " ".join(inline_code(blocks(ROOT / "docs" / "python.md")))))
    assert public - named <= {"blocks", "from_json", "panel"}  # the templates' and the explorer's
