import html
import os
import re
import shutil

import made_up_results as made_up
import numpy as np
import pandas as pd
import pytest

from invsobol.study.figures import draw_figures
from invsobol.study.report import words, write_report

PROVENANCE = {
    "format_version": 1,
    "config": {"confidence": 0.9, "table": {"path": "<u>runs</u>.csv"}},
    "versions": {"numpy": "2.0"},
}


def report(folder, notes=(), **tables):
    write_report(made_up.write(folder, **tables), folder, folder / "report.html", provenance=PROVENANCE, notes=notes)
    return folder / "report.html"


def findings(folder, **tables):
    page = report(folder, **tables).read_text(encoding="utf-8")
    section = page[page.index('<section id="findings">') : page.index('<section id="figures">')]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", section)).split())


def test_findings_say_what_the_tables_hold(tmp_path):
    text = findings(tmp_path, **made_up.everything(["a", "b", "u"], ["y1", "y2", "y3", "y4"]))
    assert "“a” and “b” can be recovered. “u” can't be recovered." in text
    assert "a 96.0% 0.6 3 recoverable" in text
    assert "Two values fit equally well." in text
    assert "Measure “y1”, “y2” and “y3”. That explains 87.5%" in text
    assert "would explain only 50%" in text
    assert "a y1 85.0% 84.00% to 86.00%" in text
    assert "30 observations. 1 is flagged" in text


def test_sound_study_has_nothing_to_distrust(tmp_path):
    indices = made_up.indices(["a"], ["y"])
    tables = made_up.fits_and_sweep(indices)
    assert "checks found nothing" in findings(tmp_path, indices=indices, **tables)


@pytest.mark.parametrize(
    ("change", "caution"),
    [
        ({"headroom": 0.2}, "missing up to 20% of the variance"),
        ({"ci_low": 0.0, "ci_high": 0.9}, "For 2 of 2 indices the confidence interval is wider"),
        ({"gllim": 0.95}, "up to 0.52 from the estimates"),
    ],
)
def test_doubtful_indices_are_pointed_out(tmp_path, change, caution):
    assert caution in findings(tmp_path, indices=made_up.indices(["a"], ["y"]).assign(**change))


def test_notes_of_the_jobs_are_listed_once(tmp_path):
    text = findings(tmp_path, indices=made_up.indices(["a"], ["y"]), notes=["Dropped 3 runs."] * 2)
    assert text.count("Dropped 3 runs.") == 1


def test_undefined_indices_are_not_findings(tmp_path):
    indices = made_up.indices(["rock", "depth"], ["y"])
    indices.loc[indices["target"] == "rock", ["estimate", "ci_low", "ci_high", "gllim"]] = np.nan
    text = findings(tmp_path, indices=indices)
    assert "depth y" in text
    assert "nan" not in text


@pytest.mark.parametrize(
    ("share", "text"), [(0, "0%"), (1e-5, "under 0.1%"), (0.017, "1.7%"), (0.996, "99.6%"), (0.99999, "over 99.9%")]
)
def test_shares_are_not_rounded_to_all_or_nothing(share, text):
    assert words.percent(share) == text


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    quiet = "disable-background-networking", "disable-component-update", "disable-sync", "disable-quic", "no-first-run"
    for flag in ("headless", "disable-gpu", "disable-dev-shm-usage", "window-size=1100,900", *quiet):
        options.add_argument(f"--{flag}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


def select(scope, css):
    return scope.find_elements("css selector", css)


def column(listing, number):
    return [cell.text for cell in select(listing, f"td:nth-child({number})")]


def test_page_stands_alone_and_keeps_names_as_text(browser, tmp_path):
    folder = tmp_path / "study"
    tables = made_up.everything(made_up.AWKWARD[:2], made_up.AWKWARD[2:])
    tables |= made_up.inversion(["a"], ["y"], pd.DataFrame({"<b>label</b>": made_up.AWKWARD}))
    draw_figures(made_up.write(folder, indices=tables["indices"]), folder)
    page = report(folder, notes=["<i>note</i>"], **tables).rename(tmp_path / "sent.html")
    shutil.rmtree(folder)
    browser.get(page.as_uri())
    browser.execute_script("document.querySelectorAll('details').forEach(details => details.open = true)")
    text = select(browser, "body")[0].text
    assert all(name in text for name in [*made_up.AWKWARD, "<i>note</i>", "<b>label</b>", "<u>runs</u>.csv"])
    assert "Intervals are at 90% confidence." in text
    assert select(browser, "b, i, u") == []
    assert [image.get_property("naturalWidth") > 0 for image in select(browser, "img")] == [True] * 3
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []


def test_tables_of_2000_measurements_sort_filter_and_page(browser, tmp_path):
    browser.get(report(tmp_path, indices=made_up.indices(["a", "b"], [f"y{i}" for i in range(2000)])).as_uri())
    assert browser.execute_script("return document.body.scrollHeight") < 3000
    listing = select(browser, ".listing")[0]
    name, _, estimate = select(listing, "th button")[:3]
    assert column(listing, 3)[0] == "0.8500"
    estimate.click()
    estimate.click()
    assert column(listing, 3)[0] == "0.0501"
    name.click()
    assert column(listing, 1) == [f"y{i // 2}" for i in range(20)]
    select(listing, ".pager button")[1].click()
    assert column(listing, 1)[0] == "y10"
    assert select(listing, "output")[0].text == "Rows 21 to 40 of 4000"
    select(listing, "input")[0].send_keys("Y1999 b")
    assert (column(listing, 1), column(listing, 3)) == (["y1999"], ["0.4500"])


def test_a_useless_selection_is_not_recommended(tmp_path):
    tables = made_up.everything(["a"], ["y1", "y2", "y3"])
    tables["selection"] = tables["selection"].assign(estimate=0.0)
    text = findings(tmp_path, **tables)
    assert "No choice was found that helps" in text and "Measure “" not in text


def test_a_constant_is_not_said_to_act_with_others(tmp_path):
    indices = made_up.indices(["a", "fixed"], ["y"])
    indices.loc[indices["given"] == "fixed", ["estimate", "ci_low", "ci_high", "gllim"]] = 0.0
    assert "may still act" not in findings(tmp_path, indices=indices)
