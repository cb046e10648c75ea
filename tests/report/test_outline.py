"""Where a block stands in the page, and how a reader gets into the appendix."""

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from fimlreport.display.blocks import TO_APPENDIX, Folded, Paragraph, Placement
from fimlreport.display.notebook import placed_outputs
from fimlreport.report.page import to_page


def section(heading, place, *blocks):
    outputs = [new_output("display_data", data, metadata=metadata) for data, metadata in placed_outputs(blocks)]
    return [new_markdown_cell(f"## {heading}", metadata={"tags": [place]}), new_code_cell("", outputs=outputs)]


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    cells = [
        *section(
            "Summary", "first_screen", Paragraph("conclusion"), Placement("appendix", "In full"), Paragraph("long")
        ),
        *section("Checks", "appendix", Paragraph("residuals"), Folded("Deeper", [Paragraph("nested")])),
        *section("Nothing", "body", TO_APPENDIX),
        *section("People", "body", Paragraph("flow"), TO_APPENDIX, Paragraph("account")),
    ]
    file = tmp_path_factory.mktemp("outline") / "report.html"
    file.write_text(to_page(new_notebook(cells=cells), "Title", private=False), encoding="utf-8")
    return file.as_uri()


def paragraphs(page):
    return page.locator("p:visible:not(.more)").all_inner_texts()


@pytest.mark.parametrize("scripts", [True, False])
def test_the_appendix_is_folded_until_a_link_or_the_box_opens_it(browser, address, scripts):
    page = browser.new_context(java_script_enabled=scripts).new_page()
    page.goto(address)
    assert page.locator("nav a").all_inner_texts() == ["Summary", "People", "Appendix"]
    assert page.locator("summary h2").all_inner_texts() == ["In full", "Checks", "People"]
    assert paragraphs(page) == ["conclusion", "flow"]
    page.get_by_role("link", name="More", exact=True).click()
    assert paragraphs(page) == ["conclusion", "flow", "account"]
    page.check(".whole input")
    page.emulate_media(media="print")
    assert {"long", "residuals", "nested", "account"} < set(page.inner_text("main").split())


def test_the_appendix_is_not_printed_unasked(browser, address):
    page = browser.new_page()
    page.goto(address)
    page.emulate_media(media="print")
    assert not {"Appendix", "Checks", "residuals"} & set(page.inner_text("body").split())


def test_firefox_opens_the_fold_that_a_link_points_into(firefox, address):
    firefox.navigate(address)
    assert "account" not in firefox.find_element("tag name", "main").text
    firefox.find_element("link text", "More").click()
    assert "account" in firefox.find_element("tag name", "main").text
