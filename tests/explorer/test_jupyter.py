"""End to end: the wheel, a real server, and Chromium or Firefox."""

import re
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import nbformat
import pytest
from marionette_driver.keys import Keys
from playwright.sync_api import expect

from fimlreport import Study
from tests.explorer.jupyter import Hands, ask, install_wheel, right_click, server, visit, wait_until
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


def test_from_a_csv_through_a_restart_to_the_report(browser, installed, folder, tmp_path):
    trial().to_csv(folder / f"{ODD}.csv", index=False)
    with server(["jupyterlab"], folder, tmp_path, installed) as about:
        page = visit(browser, about)
        page.set_viewport_size({"width": 1280, "height": 640})
        expect(page.locator(".jp-LauncherCard", has_text="Explore missing data")).to_be_visible(**PATIENT)
        right_click(page, f"{ODD}.csv", "Explore missing data")
        hands = Hands(page)
        hands.remove("outcomes", "other")
        expect(hands.body).to_contain_text(f"{effect(trial()):.2f}", **PATIENT)
        hands.press("Pin scenario")
        hands.press("Sensitivity")
        sentence = hands.root.locator(".fiml-sentence")
        expect(sentence).to_contain_text("just as", **PATIENT)
        hands.choose_curve("late, drug vs control (arm: control)")
        expect(sentence).to_contain_text(re.compile("control.* just as"), **PATIENT)
        hands.choose_curve("late, drug vs control (arm: drug)")
        expect(sentence).to_contain_text(re.compile("drug.* just as"), **PATIENT)
        expect(hands.root.locator(".fiml-plot img")).to_be_in_viewport(ratio=1, **PATIENT)

        hands.drag_slider(0.2)
        expect(sentence).to_contain_text("lower", **PATIENT)
        delta = float(hands.root.locator(".widget-readout").inner_text().replace("−", "-"))
        assert delta < -1
        expect(sentence).to_contain_text(f"would be {effect(trial(), delta):.2f}".replace("-", "−"), **PATIENT)
        said = sentence.inner_text()
        wait_until(lambda: any(str(delta) in each.read_text() for each in tmp_path.glob("*/fimlreport/*.json")))
        wait_until(lambda: "fimlreport:" in str(ask(about, "lab/api/workspaces/default")))
        page.context.close()
    assert sorted(each.name for each in folder.iterdir()) == ["data", f"{ODD}.csv"]

    with server(["jupyterlab"], folder, tmp_path, installed) as about:
        page = visit(browser, about)
        hands = Hands(page)
        expect(hands.root.locator(".fiml-sentence")).to_have_text(said, **PATIENT)
        hands.press("Save study")
        expect(hands.root).to_contain_text("Saved", **PATIENT)
        hands.press("Make report")
        report = page.frame_locator(".jp-HTMLViewer iframe")
        expect(report.locator("output", has_text=said).first).to_be_visible(**PATIENT)
        expect(report.locator("input[type=range]").first).to_be_visible(**PATIENT)  # so its script runs

        tab = page.locator(".lm-DockPanel-tabBar .lm-TabBar-tab", has_text=f"{ODD}.csv")
        tab.click()
        hands.press("Undo")
        expect(hands.root.locator(".fiml-sentence")).to_contain_text("just as", **PATIENT)
        hands.press("Make report")
        hands.press("Replace it")
        expect(report.locator("output", has_text=said)).to_have_count(0, **PATIENT)
        expect(report.locator("input[type=range]").first).to_be_visible(**PATIENT)

        tab.locator(".lm-TabBar-tabCloseIcon").click()
        wait_until(lambda: not ask(about, "api/kernels"))
    saved = Study.load(folder / f"{ODD}.yaml").spec
    assert (saved.outcomes, saved.sensitivity.at, list(saved.scenarios)) == (("early", "late"), delta, ["Scenario 1"])


def test_lab_opens_a_study_behind_its_token_in_firefox(firefox, installed, folder, tmp_path):
    trial().to_csv(folder / "data" / "trial.csv", index=False)
    keys = KEYS | {"methods": ["fiml", "delta"], "sensitivity": {"where": {"arm": "drug"}}}
    Study(folder / "data" / "trial.csv", **keys).save(folder / "data" / "good.yaml")

    def element(path):
        return firefox.find_element("xpath", f"//*[contains(@class, 'fiml-explorer')]{path}")

    with server(["fimlreport", "lab", "data/good.yaml"], folder, tmp_path, installed) as about:
        with pytest.raises(HTTPError, match="403"):
            build_opener(ProxyHandler({})).open(f"{about['url']}api/contents")
        firefox.timeout.implicit = 120
        firefox.navigate(f"{about['url']}lab?token={about['token']}")
        element(f"//*[contains(@class, 'fiml-content')][contains(., '{effect(trial()):.2f}')]")
        element("//button[normalize-space()='Sensitivity']").click()
        element("//*[contains(@class, 'noUi-handle')]").send_keys(Keys.LEFT)
        said = element("//*[contains(@class, 'fiml-sentence')][contains(., 'lower')]").text
        delta = float(element("//*[contains(@class, 'widget-readout')]").text.replace("−", "-"))
        assert quoted(said) == pytest.approx(effect(trial(), delta), abs=0.0051)
        form, results = (element(f"//*[contains(@class, 'fiml-{name}')]").rect for name in ("form", "results"))
        assert form["x"] + form["width"] < results["x"]  # so the nested styles hold


def test_notebook_7_has_the_tab_the_report_and_the_explorer_in_a_cell(browser, installed, folder, tmp_path):
    trial().to_csv(folder / "trial.csv", index=False)
    Study(folder / "trial.csv", **KEYS, methods="fiml").save(folder / "good.yaml")
    (folder / "bad.yaml").write_text("data: trial.csv\noutcome: late\n")
    cell = nbformat.v4.new_code_cell("import fimlreport\nfimlreport.explore('trial.csv')")
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=kernel), folder / "mine.ipynb")
    found = f"{effect(trial()):.2f}"
    with server(["notebook"], folder, tmp_path, installed) as about:
        files = visit(browser, about, "tree")
        right_click(files, "bad.yaml", "Run FIML report")
        expect(files.locator(".jp-Dialog")).to_contain_text("Did you mean 'outcomes'?", **PATIENT)
        files.locator(".jp-Dialog-button").click()
        with files.context.expect_page(**PATIENT) as opened:
            right_click(files, "good.yaml", "Run FIML report")
        expect(opened.value.frame_locator(".jp-HTMLViewer iframe").locator("main")).to_contain_text(found, **PATIENT)
        opened.value.close()
        right_click(files, "good.yaml", "Explore missing data")
        expect(Hands(files).body).to_contain_text(found, **PATIENT)

        page = visit(browser, about, "notebooks/mine.ipynb")
        wait_until(lambda: any(each["name"] == "mine.ipynb" for each in ask(about, "api/sessions")))
        page.locator(".jp-Notebook-ExecutionIndicator[data-status=idle]").wait_for(state="attached")
        page.locator(".jp-Cell .cm-content").first.press("Control+Enter")
        hands = Hands(page)
        hands.remove("outcomes", "other")
        hands.key("id").locator("select").press("x")  # the notebook's shortcut for cutting the cell
        expect(hands.body).to_contain_text(found, **PATIENT)
        wait_until(lambda: len(list(tmp_path.glob("*/fimlreport/*.json"))) == 1)  # the cell's choice is kept


def test_lab_refuses_a_file_that_is_not_there(command):
    done = command("lab", "absent.yaml")
    assert (done.returncode, "There is no" in done.stderr) == (2, True)
