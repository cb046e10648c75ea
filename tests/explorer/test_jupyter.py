"""End to end: the wheel, a real server and Chromium."""

import re
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import nbformat
import pytest
from playwright.sync_api import expect

from fimlreport import Study
from tests.explorer.jupyter import Hands, install_wheel, right_click, server, visit
from tests.explorer.trial import KEYS, effect, quoted, trial

PATIENT = {"timeout": 90_000}
ODD = 'it\'s "a" {trial}'


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return install_wheel(tmp_path_factory.mktemp("wheel"))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "work" / "data").mkdir(parents=True)
    return tmp_path / "work"


def test_from_a_csv_to_the_report(browser, installed, folder, tmp_path):
    trial().to_csv(folder / f"{ODD}.csv", index=False)
    with server(["jupyterlab"], folder, tmp_path, installed) as about:
        page = visit(browser, about)
        expect(page.locator(".jp-LauncherCard", has_text="Explore missing data")).to_be_visible(**PATIENT)
        right_click(page, f"{ODD}.csv", "Explore missing data")
        hands = Hands(page)
        hands.remove("outcomes", "other")
        hands.key("id").locator("select").press("x")  # the notebook's shortcut for cutting the cell
        hands.press("Sensitivity")
        sentence = hands.root.locator(".fiml-sentence")
        expect(sentence).to_contain_text("just as", **PATIENT)
        expect(hands.body).not_to_contain_text("is being fitted", **PATIENT)  # a choice made meanwhile may be lost
        hands.choose_curve("late, drug vs control (arm: drug)")
        expect(sentence).to_contain_text(re.compile("drug.* just as"), **PATIENT)
        assert quoted(sentence.inner_text()) == pytest.approx(effect(trial()), abs=0.0051)

        hands.fold("Not missing at random")
        hands.key("at").locator("input").fill("0.333")  # between the slider's round stops, which must not round it
        hands.page.keyboard.press("Enter")
        expect(hands.root.locator(".widget-readout")).to_have_text("0.333", **PATIENT)
        hands.drag_slider(0.2)
        expect(sentence).to_contain_text("lower", **PATIENT)
        delta = float(hands.root.locator(".widget-readout").inner_text().replace("−", "-"))
        assert delta < -1
        expect(sentence).to_contain_text(f"would be {effect(trial(), delta):.2f}".replace("-", "−"), **PATIENT)
        said = sentence.inner_text()

        hands.press("Save study")
        hands.press("Make report")
        report = page.frame_locator(".jp-HTMLViewer iframe")
        expect(report.locator("output", has_text=said).first).to_be_visible(**PATIENT)
        expect(report.locator("input[type=range]").first).to_be_visible(**PATIENT)  # so its script runs
        report.get_by_role("link", name="Methods", exact=True).click()
        expect(report.get_by_role("heading", name="Methods", exact=True)).to_be_in_viewport(**PATIENT)
    saved = Study.load(folder / f"{ODD}.yaml").spec
    assert (saved.outcomes, saved.sensitivity.at) == (("early", "late"), delta)


def test_lab_opens_a_study_behind_its_token_and_runs_its_report(browser, installed, folder, tmp_path):
    trial().to_csv(folder / "data" / "trial.csv", index=False)
    Study(folder / "data" / "trial.csv", **KEYS, methods="fiml").save(folder / "data" / "good.yaml")
    (folder / "data" / "bad.yaml").write_text("data: trial.csv\noutcome: late\n")
    with server(["fimlreport", "lab", "data/good.yaml"], folder, tmp_path, installed) as about:
        with pytest.raises(HTTPError, match="403"):
            build_opener(ProxyHandler({})).open(f"{about['url']}api/contents")
        page = visit(browser, about)
        expect(Hands(page).body).to_contain_text(f"in late is {effect(trial()):.2f}", **PATIENT)

        page.locator(".jp-DirListing-itemText").get_by_text("data", exact=True).dblclick()
        right_click(page, "bad.yaml", "Run FIML report")
        expect(page.locator(".jp-Dialog")).to_contain_text("Did you mean 'outcomes'?", **PATIENT)
        page.locator(".jp-Dialog-button").click()
        right_click(page, "good.yaml", "Run FIML report")
        report = page.frame_locator(".jp-HTMLViewer iframe").locator("main")
        expect(report).to_contain_text(f"in late is {effect(trial()):.2f}", **PATIENT)
    assert (folder / "data" / "good-report" / "report.html").exists()


def test_notebook_7(browser, installed, folder, tmp_path):
    trial().to_csv(folder / "trial.csv", index=False)
    with server(["notebook"], folder, tmp_path, installed) as about:
        files = visit(browser, about, "tree")
        with files.context.expect_page() as opened:
            right_click(files, "trial.csv", "Explore missing data")
        hands = Hands(opened.value)
        hands.page.set_default_timeout(PATIENT["timeout"])
        hands.remove("outcomes", "other")
        expect(hands.body).to_contain_text(f"in late is {effect(trial()):.2f}", **PATIENT)
        with files.context.expect_page(**PATIENT) as opened:
            hands.press("Make report")
        report = opened.value.frame_locator(".jp-HTMLViewer iframe").locator("main")
        expect(report).to_contain_text(f"in late is {effect(trial()):.2f}", **PATIENT)
    assert 'explore("trial.csv")' in nbformat.read(folder / "explore-trial.ipynb", 4).cells[0].source


def test_lab_refuses_a_file_that_is_not_there(command):
    done = command("lab", "absent.yaml")
    assert (done.returncode, "There is no" in done.stderr) == (2, True)
