"""A report's length, and how it reads on a phone, on paper and from the keyboard."""

import re

import numpy as np
import pytest

from fimlreport import Study
from tests.report.pages import body_text, page_of
from tests.studies import layers_table, visits_table

PHONE = {"width": 390, "height": 800}
PRINTED_WIDTH = 680  # pixels within A4's margins, which is narrower than Letter
OVERFLOWING = """return [...document.querySelectorAll("table, img, pre")]
  .filter((each) => each.getBoundingClientRect().right > document.documentElement.clientWidth + 1).length"""


def crowded():
    """Many effects with long names, three arms, a missing predictor, subgroups, a clinical outcome and warnings."""
    table = layers_table(150, outcomes=6).assign(arm=np.resize(["healthy", "IBS-C", "IBS-D"], 150))
    table = table.assign(sex=np.resize(["F", "M"], 150), score=table.y1 + np.sin(table.index), y6=np.exp(3 * table.y6))
    table = table.assign(age=table.age.mask(table.index < 6)).rename(columns={"y2": "protein"})
    table = table.rename(columns=lambda name: name.replace("y", "bile_glycochenodeoxycholic_acid_"))
    keys = {"subgroups": "sex", "association": {"formula": "score ~ protein"}, "imputation": {"m": 5}}
    return Study(table, outcomes=["protein", "bile*"], predictors=["arm", "age", "sex"], **keys)


def trial():
    keys = {"baseline": "V1", "sensitivity": {"reference": "control"}, "imputation": {"m": 5}}
    return Study(
        visits_table(100, visits=9, missing=0.1), id="id", time="visit", outcomes="y", predictors="arm", **keys
    )


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reading")
    for make, appendix in ((crowded, ("compare", "baseline", "imputation")), (trial, ())):
        (folder / f"{make.__name__}.html").write_text(page_of(make(), appendix), encoding="utf-8")
    return sorted(folder.iterdir())


def test_all_before_the_appendix_is_at_most_700_words_and_four_pages(pages, browser):
    page = browser.new_page()
    for file in pages:
        html = file.read_text(encoding="utf-8")
        assert "could not be finished" not in html
        assert 300 < len(body_text(html).split()) <= 700
        page.goto(file.as_uri())
        for paper in ("A4", "Letter"):
            assert 1 < len(re.findall(rb"/Type\s*/Page\b", page.pdf(format=paper))) <= 4


def test_printing_it_all_cuts_off_nothing(pages, browser):
    page = browser.new_page(viewport={"width": PRINTED_WIDTH, "height": 900})
    page.goto(pages[0].as_uri())
    page.check(".whole input")
    page.emulate_media(media="print")
    assert page.locator("table:visible").count() > 8
    assert page.evaluate(f"() => {{ {OVERFLOWING} }}") == 0


def test_a_phone_shows_the_conclusions_the_lead_method_and_legible_figures(pages, browser):
    page = browser.new_page(viewport=PHONE)
    for file in pages[::-1]:
        page.goto(file.as_uri())
        conclusions = page.locator(".verdicts").first.bounding_box()
        assert conclusions["y"] + conclusions["height"] <= PHONE["height"]
    page.check(".whole input")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    lead = page.locator("table:has(th:text-is('Weighting')) th").nth(1)
    assert lead.inner_text() == "FIML"
    assert lead.bounding_box()["x"] + lead.bounding_box()["width"] <= PHONE["width"]
    # Figures are laid out at 110 pixels to the inch, with text of 9 points.
    scales = page.evaluate("[...document.images].map((each) => each.clientWidth / each.getAttribute('width'))")
    assert min(scales) * 110 * 9 / 72 >= 10


def test_two_keys_reach_the_slider_and_each_effects_own_moves(pages, browser):
    page = browser.new_page()
    page.goto(pages[0].as_uri())
    before = page.locator(".slider output").first.inner_text()
    for key in ("Tab", "Enter", "ArrowRight"):
        page.keyboard.press(key)
    assert page.locator(".slider output").first.inner_text() != before
    page.get_by_text("Sliders for").click()
    other = page.locator(".on-track").first
    start = other.locator(".point").bounding_box()["x"]
    other.locator("input").press("End")
    assert "higher" in other.locator("output").inner_text()
    assert other.locator(".point").bounding_box()["x"] != start


def test_in_firefox_the_keys_reach_the_slider_and_the_page_fits_a_narrow_window(pages, firefox):
    from marionette_driver.keys import Keys

    firefox.set_window_rect(width=500, height=900)
    firefox.navigate(pages[0].as_uri())
    assert (
        firefox.execute_script("const root = document.documentElement; return root.scrollWidth - root.clientWidth") == 0
    )
    output = firefox.find_element("css selector", ".slider output")
    before = output.text
    firefox.actions.sequence("key", "keyboard").send_keys([Keys.TAB, Keys.ENTER, Keys.ARROW_RIGHT]).perform()
    assert output.text != before
