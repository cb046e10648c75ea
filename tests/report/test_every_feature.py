"""A screen's page holds every feature. What it shows is compared with the tables beside it."""

import base64
import gzip
import json
import re
import time

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from fimlreport import Screen
from fimlreport.data.screen.search import found_by, search_names
from fimlreport.disclosure.boundary import scrubbed
from fimlreport.display import words
from fimlreport.display.markup import script_data
from fimlreport.display.sections.screen import every_feature
from fimlreport.display.sections.screen.labels import small
from tests.report.pages import body_text
from tests.screens import by_visit, keys, lose_low_values, screen_table

GROUP = "P69905;P69906;P69907;P69908;P69909;Q99999"
MARKUP = "=<img src=x onerror=alert(1)></div>"
ROWS = ".features tbody tr"


@pytest.fixture(scope="module")
def screen():
    table = lose_low_values(screen_table(300, n=24, changed=60, effect=0.7))
    table.loc[table.arm == "control", "protein.G7"] = np.nan
    names = {"G250": GROUP, "G1": MARKUP}
    for old, new in names.items():
        table = table.rename(columns={f"{layer}.{old}": f"{layer}.{new}" for layer in ("rna", "protein")})
    return Screen(table, **keys(methods=["available_case", "fiml", "detection_curve"], as_is=["rna.*", "protein.*"]))


@pytest.fixture(scope="module")
def report(screen, tmp_path_factory):
    return screen.report(tmp_path_factory.mktemp("screen"))


@pytest.fixture
def page(report, browser):
    page = browser.new_page()
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog))
    page.on("request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or faults.append(request))
    page.goto(report.as_uri())
    page.wait_for_selector(".features")
    yield page
    assert not faults


def cells(page, rows=ROWS):
    read = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return page.locator(rows).evaluate_all(read)


def show_all(page):
    while (more := page.get_by_role("button", name="Show more")).is_visible():
        more.click()
    return cells(page)


def payload(screen):
    (packed,) = re.findall('base64,([^"]+)', script_data(next(screen.top_features().blocks())))
    return json.loads(gzip.decompress(base64.b64decode(packed)))


def test_every_row_reads_as_its_estimate_does(page, screen):
    shown = {(name, layer): rest[:2] for name, layer, *rest in show_all(page)}
    assert len(shown) == 600
    leads = screen.estimates.merge(screen.screening.hit_counts[["layer", "term", "method"]])
    measured = screen.estimates.query("method == 'available_case' and term == 'arm[drug]'").dropna(subset="estimate")
    leads = leads[leads.outcome.isin(measured.outcome) & (leads.feature != GROUP)]
    assert len(leads) > 500
    for row in leads.itertuples():
        assert shown[row.feature, row.layer] == [words.estimate_text(row), small(row.q_value)]
    assert shown["G7", "protein"][0] == "only in drug"


def test_the_body_is_short_and_counts_as_hits_csv_does(report):
    html = report.read_text()
    hits = pd.read_csv(report.with_name("hits.csv")).query("hit")
    text = body_text(html)
    assert len(text.split()) < 700
    assert "24 samples analysed, for 300 features in 2 layers." in text
    assert f"{len(hits)} hits in {hits.feature.nunique()} features" in text
    assert f"{(hits.delta_in_sd.abs() < 1).sum()} of the hits are fragile" in text
    assert "Flow of samples" in html
    assert not re.findall(r".{30}participant.{30}", re.sub("<[^>]*>", "", html), re.IGNORECASE)


def test_with_scripts_off_the_top_rows_say_that_they_are_the_top(page, report, browser):
    still = browser.new_context(java_script_enabled=False).new_page()
    still.goto(report.as_uri())
    figure = still.locator("figure", has_text="These are the top 20 of 600 rows")
    assert figure.locator("tbody tr").all_text_contents() == page.locator(ROWS).all_text_contents()
    assert "These are the top" not in page.locator(".features").inner_text()


def test_the_page_finds_what_python_finds(page, screen):
    names = search_names(screen.screening.features)
    for query in ("g29", "G2, g30", "q99999", "<IMG src", "nothing", "g 99", "G12 G140,G15"):
        page.locator(".features input").fill(query)
        found = list(dict.fromkeys(row[0] for row in show_all(page)))
        expected = [name.replace(GROUP, "P69905 +5 Q99999") for name in found_by(query, names)]
        assert sorted(found) == sorted(expected)
        if query == "g29":
            assert found[0] == "G29"
    assert not page.locator("img[src=x]").count()


def test_the_filters_give_the_rows_of_hits_csv(page, report):
    hits = pd.read_csv(report.with_name("hits.csv"))
    hits["feature"] = hits.feature.str.removeprefix("'")
    both = hits.q_value.notna() & hits.available_case_q_value.notna()
    alone = hits.available_case_q_value < 0.05
    expected = {
        "Hits": hits[hits.hit],
        "Fragile hits": hits[hits.hit & (hits.delta_in_sd.abs() < 1)],
        "Gained": hits[hits.hit & both & ~alone],
        "Lost": hits[~hits.hit & both & alone],
    }
    for name, rows in expected.items():
        page.get_by_label("Show", exact=True).select_option(label=f"{name} ({len(rows)})")
        assert {tuple(row[:2]) for row in show_all(page)} == set(zip(rows.feature, rows.layer, strict=True))
    page.get_by_label("Show", exact=True).select_option(index=5)
    page.locator(".features input").fill("G7")
    assert cells(page)[0][:2] == ["G7", "protein"]
    page.locator(ROWS).first.click()
    (q,) = pd.read_csv(report.with_name("presence.csv")).query("outcome == 'protein.G7'").q_value
    assert f"detection differs by group: q {small(q)}." in page.locator("dialog").inner_text()


def test_rows_sort_and_those_found_are_saved(page, screen):
    page.get_by_label("Comparison", exact=True).select_option("rna")
    own = screen.estimates.query("method == 'fiml' and layer == 'rna' and term == 'arm[drug]'").set_index("feature")
    for end in (own.estimate.idxmin(), own.estimate.idxmax()):
        page.locator(".features th button", has_text="Effect").click()
        assert cells(page)[0][0] == end
    with page.expect_download() as saved:
        page.get_by_role("button", name="Save as CSV").click()
    table = pd.read_csv(saved.value.path()).set_index("feature")
    assert len(table) == 300
    assert f"'{MARKUP}" in table.index
    plain = own.index.intersection(table.index)
    np.testing.assert_allclose(
        table.loc[plain, ["estimate", "ci_low"]], own.loc[plain, ["estimate", "ci_low"]], atol=0.006
    )


def test_a_row_opens_every_method_and_the_numbers_detected(page, screen):
    page.locator(".features input").fill("G12")
    page.locator(f"{ROWS} button").first.press("Enter")
    lines = cells(page, "dialog tbody tr")
    own = screen.estimates.query("feature == 'G12' and term == 'arm[drug]'")
    assert len(own) == 5
    for row in own.itertuples():
        assert [
            words.method_name(row.method),
            words.estimate_text(row),
            "",
            *map(small, (row.p_value, row.q_value)),
        ] in lines
    table = screen._frame
    run = table[table.filter(like="protein.").notna().any(axis=1)].groupby("arm")["protein.G12"]
    assert ["protein", *(f"{found} of {of}" for found, of in zip(run.count(), run.size(), strict=True))] in lines


def test_the_highest_point_is_named_and_opens_its_feature(page, screen, tmp_path):
    image = page.locator("figure", has_text="Volcano plot.").first.locator("img")
    image.screenshot(path=tmp_path / "plot.png")
    pixels = np.asarray(Image.open(tmp_path / "plot.png").convert("RGB"), int)
    below_key = pixels.shape[0] // 6
    is_hit = np.abs(pixels[below_key:] - (0x33, 0x22, 0x88)).sum(axis=2) < 20
    down, across = np.argwhere(is_hit)[0]
    image.click(position={"x": int(across), "y": int(down + below_key + 1)})
    best = screen.hits[screen.hits.layer == screen.hits.layer.mode()[0]].feature.iloc[0]
    assert page.locator("dialog h2").inner_text() == best
    assert f">{best}<".encode() in base64.b64decode(image.get_attribute("src").partition(",")[2])


def test_each_download_has_its_own_name_and_a_figure_saves_twice(page):
    names = page.locator("a.download").evaluate_all("links => links.map(link => link.download)")
    assert len(names) == len(set(names)) > 20
    with page.expect_download() as svg:
        page.locator("a[download='volcano-plot.svg']").click()
    assert b"<svg" in svg.value.path().read_bytes()
    with page.expect_download() as png:
        page.locator("a[download='volcano-plot.png']").click()
    assert png.value.suggested_filename == "volcano-plot.png"
    assert_is_a_plot(png.value.path())


def assert_is_a_plot(file):
    image = Image.open(file)
    assert (image.format, image.width) == ("PNG", 2400)
    assert (0x33, 0x22, 0x88) in {colour for _, colour in image.convert("RGB").getcolors(1 << 24)}


def test_firefox_searches_opens_and_saves(report, firefox):
    firefox.navigate(report.as_uri())
    firefox.find_element("css selector", "a[download='volcano-plot.png']").click()
    firefox.find_element("css selector", ".features input").send_keys("q99999")
    assert firefox.find_element("css selector", ".features output").text == "2 of 2 rows"
    firefox.find_element("css selector", f"{ROWS} button").click()
    assert "P69905; P69906" in firefox.find_element("css selector", "dialog").text
    file = firefox.downloads / "volcano-plot.png"
    deadline = time.monotonic() + 60
    while not (file.exists() and file.read_bytes().endswith(b"IEND\xaeB`\x82")) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert_is_a_plot(file)


def test_no_figure_scrolls_sideways_on_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.get_by_label("Open and print it all").check()
    figures = page.locator("figure:has(figcaption strong) .pan")
    widths = figures.evaluate_all("all => all.map(pan => [pan.scrollWidth, pan.clientWidth])")
    assert len(widths) > 5
    assert all(0 < whole <= shown for whole, shown in widths)


def test_a_gene_that_is_called_as_a_sample_is_keeps_its_name_and_its_plot():
    table = screen_table().rename(columns=lambda name: name.replace("G0", "CD14"))
    table["id"] = [f"CD{number}" for number in range(10, 50)]
    screen = Screen(table, **keys(methods=["fiml"]))
    assert "CD14" in payload(screen)["features"]["shown"]
    assert "left out" not in repr(screen.summary())
    assert scrubbed(screen.screening, "Without CD15") == "Without (id 1)"


def test_a_crossover_is_not_called_firm_by_deltas_that_were_never_worked_out():
    table = by_visit()
    table["arm"] = np.where((table.arm == "drug") == (table.visit == "V2"), "drug", "control")
    table["G0"] += 3 * (table.arm == "drug")
    screen = Screen(table, id="id", time="visit", outcomes=["G*"], predictors=["arm"])
    assert len(screen.hits)
    assert screen.hits.delta.isna().all()
    text = " ".join(repr(screen.summary()).split())
    assert text.count("That is not worked out") == 2
    assert "No hit is lost" not in text


def test_a_screen_with_no_test_compares_no_hits_and_speaks_of_samples():
    text = " ".join(repr(Screen(screen_table(12, n=4, missing=0.1), **keys(predictors=["arm"])).summary()).split())
    assert "one or two samples" in text
    assert not re.search(r"\bparticipant|gained|Hits in each", text)


@pytest.mark.parametrize(("lacking", "private", "is_shown"), [(1, False, False), (1, True, True), (3, False, True)])
def test_complete_cases_do_not_give_away_the_profile_of_one_sample(lacking, private, is_shown):
    table = screen_table(12, missing=0)
    table.loc[: lacking - 1, table.filter(like="protein.").columns] = np.nan
    screen = Screen(table, **keys(methods=["complete_case", "available_case", "fiml"], include_participants=private))
    page = payload(screen)
    (complete,) = (method for method in page["methods"] if method["name"] == words.method_name("complete_case"))
    shown = pd.Series(complete["estimate"]).notna().groupby(page["rows"]["comparison"]).mean()
    assert dict(zip(page["comparisons"], shown, strict=True)) == {"rna": is_shown, "protein": True}
    download = next(screen.top_features().blocks()).data.query("layer == 'rna'")
    assert download.complete_case_p_value.notna().any() == is_shown
    assert ("withheld where" in " ".join(repr(screen.top_features()).split())) != is_shown


def test_past_its_limit_a_page_keeps_the_strongest_features_and_says_so(screen, monkeypatch):
    monkeypatch.setattr(every_feature, "MOST_EFFECTS", 100)
    kept = payload(screen)
    assert len(kept["rows"]["feature"]) == 100
    assert screen.hits.feature.iloc[0] in kept["features"]["shown"]
    assert "the strongest 50 of 300 features" in repr(screen.top_features())


@pytest.mark.parametrize("private", [False, True])
def test_a_mean_of_two_values_and_the_detection_in_a_group_of_two_are_private(private):
    table = screen_table(12, missing=0)
    table.loc[2:, "protein.G3"] = np.nan
    means = payload(Screen(table, **keys(predictors=None, include_participants=private)))
    rows = means["rows"]
    row = list(zip(rows["feature"], rows["comparison"], strict=True)).index((3, 1))
    assert any(method["estimate"][row] is not None for method in means["methods"]) == private
    table.loc[table.index[table.arm == "drug"][2:], table.filter(like="protein.").columns] = np.nan
    groups = payload(Screen(table, **keys(include_participants=private)))["detection"]["groups"]
    assert groups == (["control", "drug"] if private else ["All samples"])
