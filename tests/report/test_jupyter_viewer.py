"""A report in JupyterLab's HTML viewer, whose sandbox blocks scripts and downloads unless it is told otherwise."""

from playwright.sync_api import expect

from fimlreport import Screen
from tests.explorer.jupyter import install_wheel, right_click, server, visit
from tests.screens import keys, screen_table

PATIENT = {"timeout": 90_000}


def test_a_report_searches_and_saves_when_trusted_and_after_a_new_run(browser, tmp_path):
    (folder := tmp_path / "work").mkdir()
    screen_table().to_csv(folder / "data.csv", index=False)
    screen = Screen(folder / "data.csv", **keys(methods=["fiml"]))
    screen.report(folder / "study-report")
    screen.replace(title="The second run").save(folder / "study.yaml")
    with server(["jupyterlab"], folder, tmp_path, install_wheel(tmp_path / "wheel")) as about:
        page = visit(browser, about, "lab/tree/study-report/report.html")
        report = page.frame_locator(".jp-HTMLViewer iframe")

        def saved(control):
            with page.expect_download() as download:
                control.click()
            return download.value.path().read_bytes()

        expect(report.get_by_text("These are the top 20")).to_be_visible(**PATIENT)
        page.get_by_text("Trust HTML", exact=True).click()
        report.locator(".features input").fill("g29")
        assert b"G29" in saved(report.get_by_role("button", name="Save as CSV"))

        page.locator(".jp-BreadCrumbs-home").click()
        right_click(page, "study.yaml", "Run FIML report")
        expect(report.locator("h1")).to_have_text("The second run", **PATIENT)
        report.locator(".features input").fill("g28")
        report.locator(".features tbody button").first.click()
        expect(report.locator("dialog h2")).to_have_text("G28")
        report.get_by_role("button", name="Close").click()
        for kind, start in (("csv", b"feature,"), ("svg", b"<?xml"), ("png", b"\x89PNG")):
            assert saved(report.locator(f"a[download='volcano-plot.{kind}']")).startswith(start)
