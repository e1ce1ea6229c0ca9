import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import gpfp
from gpfp.datasets.office import simulate_office

pytestmark = pytest.mark.slow

NAMES = ("<b>bold</b>", "</script><img src=x>", "$a_b$ and $c", "{{ 1 + 1 }} %{x}", "downstairs")
FLOORS = ("$1$", "<i>ground")
UNWANTED = ("gpu", "quic", "background-networking", "component-update", "sync")
QUIET = ["--no-first-run", *(f"--disable-{part}" for part in UNWANTED)]


def on_two_floors(survey):
    frame = replace(survey, readings=survey.readings[:, :5], aps=NAMES).to_frame()
    upstairs = frame.assign(**{name: frame[name] - 20 for name in NAMES[:-1]}, downstairs=np.nan)
    upstairs = upstairs.assign(floor=FLOORS[1], trajectory="<u>" + frame["trajectory"], time=frame["time"] + 1000)
    return pd.concat([frame.assign(floor=FLOORS[0]), upstairs])


@pytest.fixture(scope="module")
def comparison():
    office, models = simulate_office(), ["gp", gpfp.DeepGP(inducing=8, steps=5), "hgp"]
    plan = office.true_map.floors[0].plan
    return gpfp.compare(
        on_two_floors(office.train), on_two_floors(office.test.take(slice(200))), models, floor_plan=plan, cell=0.5
    )


@pytest.fixture(scope="module")
def report(comparison, tmp_path_factory):
    gpfp.write_report(comparison, path := tmp_path_factory.mktemp("report") / "report.html", title="<i>mine")
    return path


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert program, "these tests need Chromium on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser, report):
    """Whatever a test does, the page must fetch nothing and complain of nothing."""
    page, requests, complaints = browser.new_page(viewport={"width": 1280, "height": 800}), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.goto(report.as_uri())
    page.wait_for_selector("#figure-spreads .colorbar")
    yield page
    page.close()
    assert [url for url in requests if not url.startswith(("data:", "blob:", report.parent.as_uri()))] == []
    assert complaints == []


def pick(page, ap, floor=None):
    if floor:
        page.select_option("#floor", label=f"floor {floor}")
    page.select_option("#ap", page.locator("#ap option", has_text=ap).get_attribute("value"))


def assert_shows(page, ap, floor):
    """The controls, the caption and both rows of maps."""
    page.locator("#caption", has_text=f"{ap} on floor {floor}:").wait_for()
    assert page.locator("#panels .gtitle").all_text_contents() == [
        f"{ap}, floor {floor}: {row}" for row in ("mean", "spread")
    ]
    assert page.text_content("#ap option:checked").startswith(f"{ap}:")
    assert page.text_content("#floor option:checked") == f"floor {floor}"


def on_screen(page, figure, x, y):
    """Where these metres are in the figure's first panel."""
    (plot := page.locator(f"#figure-{figure} .plot")).scroll_into_view_if_needed()
    box, ((x0, x1), (y0, y1)) = plot.locator(".nsewdrag").first.bounding_box(), ranges(page, figure)
    return box["x"] + (x - x0) / (x1 - x0) * box["width"], box["y"] + (y1 - y) / (y1 - y0) * box["height"]


def ranges(page, figure, panel=""):
    return page.eval_on_selector(
        f"#figure-{figure} .plot", f"(p) => [p._fullLayout.xaxis{panel}.range, p._fullLayout.yaxis{panel}.range]"
    )


def test_the_first_screen_has_the_verdict_and_names_stay_text(page):
    assert page.locator("#verdict").bounding_box()["height"] < 600
    assert re.search(
        r"deep GP's uncertainty.*95% interval.*Use .* to position.*Depth", page.inner_text("#verdict"), re.DOTALL
    )
    pictures = set()
    for name in NAMES[:-1]:
        pick(page, name, FLOORS[1])
        assert_shows(page, name, FLOORS[1])
        pictures.add(page.locator("#figure-means .heatmaplayer image").first.get_attribute("href"))
    assert len(pictures) == 4 and page.inner_text("h1").endswith("<i>mine")
    assert page.locator("i, u, img, #maps b").count() == 0


def test_the_pointer_reads_every_models_values(page, comparison):
    pick(page, NAMES[1], FLOORS[1])
    assert_shows(page, NAMES[1], FLOORS[1])
    page.mouse.move(*on_screen(page, "spreads", 14.5, 3))
    page.locator("#readout", has_text="observed").wait_for()
    text = page.inner_text("#readout")
    x, y = map(float, re.match(r"x (\S+), y (\S+)", text).groups())
    assert (x, y) == pytest.approx((14.5, 3), abs=0.5)
    for name, radio_map in comparison.maps.items():
        cell = radio_map.to_xarray(FLOORS[1]).sel(ap=NAMES[1]).sel(x=x, y=y, method="nearest")
        read = map(float, re.search(rf"\b{name}: (\S+) dBm ± (\S+) dB", text).groups())
        assert list(read) == pytest.approx([float(cell["mean"]), float(cell["variance"]) ** 0.5], abs=0.2)
    assert page.locator("#figure-spreads .hovertext").text_content().endswith(" dB")


def test_changing_ap_keeps_the_floor_even_where_it_was_not_heard(page):
    for floor in FLOORS:
        pick(page, NAMES[0], floor)
        pick(page, NAMES[2])
        assert_shows(page, NAMES[2], floor)
    pick(page, "downstairs")
    page.locator("#caption", has_text="not heard on this floor. It was heard on floor $1$").wait_for()
    assert page.is_hidden("#panels")
    pick(page, NAMES[3])
    assert_shows(page, NAMES[3], FLOORS[1])


def test_searching_and_sorting_by_levene(page, comparison):
    page.select_option("#floor", label=f"floor {FLOORS[0]}")
    page.select_option("#sort", "p")
    expected = comparison.levene[comparison.levene["floor"] == FLOORS[0]].sort_values("p_value")["ap"].tolist()
    assert [text.rpartition(": ")[0] for text in page.locator("#ap option").all_text_contents()] == expected
    page.fill("#search", "DOWN")
    assert_shows(page, "downstairs", FLOORS[0])
    assert page.locator("#ap option").count() == 1


def test_all_panels_zoom_as_one_and_back(page):
    whole = ranges(page, "means")
    start, end = on_screen(page, "means", 10, 3), on_screen(page, "means", 25, 9)
    page.mouse.move(*start), page.mouse.down(), page.mouse.move(*end, steps=4), page.mouse.up()
    pick(page, NAMES[2])
    page.wait_for_timeout(800)
    assert np.ptp(ranges(page, "means")[0]) < np.ptp(whole[0]) / 2
    np.testing.assert_allclose(ranges(page, "spreads", 3), ranges(page, "means"), atol=0.1)
    page.mouse.dblclick(*on_screen(page, "spreads", 15, 6), delay=30)
    page.wait_for_timeout(800)
    np.testing.assert_allclose([ranges(page, "means"), ranges(page, "spreads")], [whole, whole], atol=0.5)


def test_after_back_the_controls_and_maps_agree(page, report):
    pick(page, NAMES[2], FLOORS[1])
    (elsewhere := report.with_name("elsewhere.html")).write_text("<link rel=icon href=data:,>")
    page.goto(elsewhere.as_uri())
    page.go_back()
    assert_shows(page, NAMES[2], FLOORS[1])
    page.locator("#levene a", has_text="downstairs").click()
    assert_shows(page, "downstairs", FLOORS[0])
    page.go_back()
    assert_shows(page, NAMES[2], FLOORS[1])


def test_a_walk_is_followed_in_time_for_any_model(page, comparison):
    page.select_option("#walker", label="dgp, tracked")
    page.fill("#moment", "9")
    walk = page.text_content("#walk option:checked").rpartition(" (")[0]
    errors = comparison.outcomes["track"]["dgp"].errors
    errors = errors[comparison.test.scans["trajectory"][errors.index] == walk]
    error = re.match(r"Scan 10 of \d+, at 9 s: error (\S+) m", page.inner_text("#now"))[1]
    assert float(error) == pytest.approx(errors.iloc[9], abs=0.06)
    page.click("#play")
    page.locator("#now", has_text=re.compile(r"Scan [2-9]\d of")).wait_for()


def test_every_figure_is_saved_as_a_vector_file(page):
    for button in page.locator(".save").all():
        page.wait_for_timeout(150)  # Chromium drops downloads beyond ten a second
        with page.expect_download() as download:
            button.click()
        assert download.value.suggested_filename.endswith(".svg") and "<text" in download.value.path().read_text()
    assert page.locator(".save").count() == page.locator(".js-plotly-plot").count() > 10


def assert_figures_fit(page, width):
    """With colour bars that have ticks."""
    page.wait_for_function(
        "(w) => [...document.querySelectorAll('.plot')].every((p) => p.layout.width <= w)", arg=width
    )
    for figure in ("means", "spreads", "places"):
        frame, bar = (page.locator(f"#figure-{figure}{part}").bounding_box() for part in ("", " .cbfills"))
        assert frame["x"] <= bar["x"] and bar["x"] + bar["width"] <= frame["x"] + frame["width"] and bar["width"] > 200
        assert page.locator(f"#figure-{figure} .cbaxis text").count() >= 3


def test_it_reads_in_a_narrow_window(page):
    page.set_viewport_size({"width": 390, "height": 800})
    assert_figures_fit(page, 390)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator("#verdict strong").nth(1).bounding_box()["y"] < 700
    assert page.locator("#figure-means .nsewdrag").first.bounding_box()["width"] > 130


def test_it_prints_with_its_colour_bars(page):
    widths = "[...document.querySelectorAll('.plot')].map((plot) => plot.layout.width)"
    page.evaluate(f"addEventListener('beforeprint', () => (window.printed = {widths}))")
    pdf = page.pdf(format="A4", print_background=False)
    assert max(page.evaluate("printed")) <= 680 and pdf.count(b"/ShadingType") >= 3
    page.emulate_media(media="print")
    assert_figures_fit(page, 680)
    assert page.is_hidden("#search") and page.is_visible("#caption")
