import shutil
from dataclasses import replace

import pandas as pd
import pytest

import gpfp
from gpfp.datasets.chessboard import simulate_chessboard

pytestmark = pytest.mark.slow

NAMES = ("<b>bold</b>", "</script><img src=x>", "$a_b$ and $c", "{{ 1 + 1 }}", "plain")
FLOORS = ("<i>ground", "$1$")
UNWANTED = ("gpu", "quic", "background-networking", "component-update", "sync")
QUIET = ["--no-first-run", *(f"--disable-{part}" for part in UNWANTED)]


def on_two_floors(survey):
    frame = replace(survey, aps=NAMES).to_frame()
    upstairs = frame.assign(**{name: frame[name] - 20 for name in NAMES})
    return pd.concat([frame.assign(floor=FLOORS[0]), upstairs.assign(floor=FLOORS[1])])


def test_picking_an_ap_redraws_offline_and_names_stay_text(tmp_path):
    from playwright.sync_api import sync_playwright

    browser = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert browser, "this test needs Chromium on the PATH"
    board, report = simulate_chessboard(test_scans=2), tmp_path / "report.html"
    comparison = gpfp.compare(on_two_floors(board.train), on_two_floors(board.test), "gp,hgp", cell=1)
    gpfp.write_report(comparison, report, title="<i>mine")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser, args=QUIET).new_page()
        requests, complaints, pictures = [], [], set()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.goto(report.as_uri())
        assert sorted(page.locator("#ap option").all_text_contents()) == sorted(NAMES)
        for name in NAMES:
            page.select_option("#ap", label=name)
            assert page.inner_text("#caption").startswith(f"{name}: Levene")
            assert name in page.inner_text("#levene table")
            for floor in FLOORS:
                page.select_option("#floor", label=f"floor {floor}")
                assert page.locator("#panels .row > svg").count() == 4
                pictures.add(page.locator("#panels").screenshot())
        assert len(pictures) == len(NAMES) * len(FLOORS)
        assert page.inner_text("h1").endswith("<i>mine")
        assert page.locator("b, i").count() == 0
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 100)")
        assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
        assert complaints == []
