"""The page in Chromium, with the network off."""

import shutil
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import polars as pl
import pytest
from playwright.sync_api import sync_playwright

from humaneval_steer import Study
from tests.report.kinds import KINDS, LONG_PROMPT, MODELS
from tests.report.studies import HOSTILE, STUDIES

PHONE, DESKTOP = 390, 1280
FAULTS = Path(__file__).with_name("layout.js").read_text(encoding="utf-8")
TWO_FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


@pytest.fixture(scope="module")
def reports(report_of, tmp_path_factory, request):
    @cache
    def reports(name):
        if name == "example" or name in STUDIES:
            return report_of(name)
        study = Study(tmp_path_factory.mktemp(name) / "study.duckdb")
        if name in KINDS:
            return KINDS[name](study).build_report()
        path = request.getfixturevalue("shared") / "data/reprohum/ratings_long.csv"
        study.ingest(path, rater="participant", stimulus="item", factors=["method", "domain"], rating="score")
        return study.build_report()

    return reports


@pytest.fixture(scope="module")
def opened(unavailable, reports, tmp_path_factory):
    """Open a study's report. Any request, console message or script error fails the test."""
    chromium = shutil.which("chromium")
    if not chromium:
        unavailable("needs chromium on the PATH")

    html = cache(lambda name: reports(name).html())

    @contextmanager
    def opened(name, width=DESKTOP, *, is_drawn=True):
        path = tmp_path_factory.mktemp("page") / "report.html"
        path.write_text(html(name), encoding="utf-8")
        complaints.clear()
        requests.clear()
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri() + "#undrawn" * (not is_drawn))
        page.wait_for_selector("body.is-drawn" if is_drawn else "body")
        yield page
        assert complaints == []
        assert requests == [path.as_uri()]

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        page = browser.new_page(offline=True)  # One for all tests, since each new one starts a process.
        complaints, requests = [], []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: requests.append(request.url.partition("#")[0]))
        # Each chart waits for a timer.
        page.add_init_script("if (location.hash === '#undrawn') window.setTimeout = () => {}")
        yield opened


def saved(page, figure):
    with page.expect_download() as download:
        page.click(f"{figure} button")
    return download.value.path()


def faults(page):
    page.evaluate("document.querySelectorAll('main details').forEach(each => each.open = true)")
    page.evaluate(TWO_FRAMES)
    page.wait_for_selector("body.is-drawn")
    return page.evaluate(FAULTS)


@pytest.mark.parametrize("name", ["example", "unrated", "reprohum", *KINDS])
def test_each_kind_of_study_is_legible_on_a_phone_and_on_a_desktop(opened, name):
    with opened(name, PHONE) as page:
        assert faults(page) == []
        narrow = page.locator("figure.chart svg").evaluate_all("all => all.map(each => each.clientWidth)")
        page.set_viewport_size({"width": DESKTOP, "height": 800})
        assert faults(page) == []
        wide = page.locator("figure.chart svg").evaluate_all("all => all.map(each => each.clientWidth)")
        assert max(narrow) <= PHONE < max(wide)


@pytest.mark.parametrize("name", [name for name in STUDIES if name not in ("rated", "unrated", "pairwise")])
def test_odd_designs_are_legible_on_a_phone(opened, name):
    with opened(name, PHONE) as page:
        assert faults(page) == []


def test_the_check_of_legibility_finds_each_fault(opened):
    with opened("reprohum", PHONE) as page:
        page.add_style_tag(
            content="#figure-means svg { width: 200px } #figure-effects text { transform: none } "
            "footer { width: 500px } .cue { display: none !important }"
        )
        found = " ".join(faults(page))
        assert all(fault in found for fault in ("under 10 px", "overlaps", "clipped", "sideways", "a cue"))


def test_long_names_are_whole_and_an_axis_has_the_scales_range(opened):
    with opened("long_names", PHONE) as page:
        labels = page.locator("#figure-effects .role-axis-label text").all_text_contents()
        contrasts = {label.replace(" ", "") for label in labels if label.startswith("fluency")}
        assert len(contrasts) == 6
        assert all(sum(name.replace(" ", "") in each for name in MODELS) == 2 for each in contrasts)
        ticks = page.locator("#figure-means .role-axis-label text").all_text_contents()
        numbers = [float(tick) for tick in ticks if tick[0].isdigit()]
        assert (min(numbers), max(numbers)) == (1, 4)


def test_on_a_phone_each_scorers_panel_stays_under_the_raters(opened):
    with opened("example", PHONE) as page:
        styles = ["anger", "disgust", "fear", "joy", "sadness", "surprise"]
        raters, model = (
            [page.get_by_text(f"{style} · {source}", exact=True).bounding_box() for style in styles]
            for source in ("raters", "model")
        )
        assert [box["x"] < PHONE / 2 for box in raters + model] == [True, False] * 6
        heights = [box["y"] for pair in zip(raters[::2], model[::2], strict=True) for box in pair]
        assert heights == sorted(heights)


def test_a_phone_has_the_contents_and_a_wide_table_scrolls_under_its_labels(opened):
    with opened("example", PHONE, is_drawn=False) as page:
        page.click("nav summary")
        page.click("nav a[href='#texts']")
        assert page.locator("nav a").first.is_hidden()
        assert 0 < page.locator("#texts h2").bounding_box()["y"] < 100
        scroll = page.locator("#table-descriptives .scroll")
        label = scroll.locator("td.label").first
        before = label.bounding_box()["x"]
        scroll.press("ArrowRight")
        page.wait_for_function("scroll => scroll.scrollLeft > 20", arg=scroll.element_handle())
        assert label.bounding_box()["x"] == pytest.approx(before, abs=1)


def test_names_stay_text(opened):
    with opened("hostile_styles") as page:
        page.locator("#figure-effects .mark-symbol.role-mark path").last.hover(force=True)
        assert HOSTILE[2] in page.inner_text("#vg-tooltip-element")
        assert HOSTILE[0] in page.inner_text("#findings")
        assert page.locator(".texts p").first.inner_text() == " ".join(HOSTILE)
        assert page.evaluate("window.hacked") is None
        assert page.locator("img").count() == 0
        assert f"'{HOSTILE[5]}" in pl.read_csv(saved(page, "#table-icc"))["Scale"]


def test_a_figure_saves_with_its_caption_before_it_is_drawn(opened, reports):
    figure = reports("example").figures["heat_map"]
    with opened("example", PHONE, is_drawn=False) as page:
        assert page.locator("figure svg").count() == 0
        drawings = [saved(page, "#figure-heat_map").read_text(encoding="utf-8"), figure.svg()]
    for drawing in drawings:
        words = " ".join(ElementTree.fromstring(drawing).itertext())
        assert all(part in words for part in (figure.title, figure.note, "λ = 0.20", "Simulated data"))
    assert figure.title not in figure.svg(caption=False)


def test_a_table_saves_as_it_is_shown(opened):
    with opened("example", is_drawn=False) as page:
        table = page.locator("#table-anova_by_rater")
        file = pl.read_csv(saved(page, "#table-anova_by_rater"))
        headers = table.locator("thead th").all_text_contents()
        assert file.columns == ["Group", *headers, "simulated"]
        shown = table.locator(f"td:nth-child({headers.index('F') + 1})").all_text_contents()
        assert file["F"].to_list() == [float(cell.replace(",", "")) for cell in shown]
        assert file["simulated"].all()


def test_any_two_conditions_stand_side_by_side(opened):
    with opened("unrated", is_drawn=False) as page:
        texts = page.locator(".pair article p")
        assert texts.first.inner_text() == "A anger text at 0.0, by style_vector."
        menus = page.locator(".pair select")
        menus.first.select_option(label="joy, prompt control")
        menus.last.select_option(label="joy, random vector control, strength 0.35")
        assert texts.all_inner_texts() == [
            "A joy text at -1.0, by prompt.",
            "A joy text at 0.35, by random_vector.",
        ]
        assert texts.first.bounding_box()["y"] == texts.last.bounding_box()["y"]
        assert "model-written · cut off" in page.locator(".pair small").last.inner_text()
        assert page.locator(".browser details article").count() == 96


def test_a_phone_stacks_all_samples_under_the_full_prompt(opened):
    with opened("long_names", PHONE, is_drawn=False) as page:
        assert page.inner_text(".browser blockquote") == LONG_PROMPT
        page.locator(".pair select").last.select_option(label=MODELS[3])
        page.select_option(".prompts select", index=1)
        assert page.inner_text(".browser blockquote") == "Write about topic 1."
        texts = page.locator(".pair article p")
        assert sorted(texts.all_inner_texts()) == [
            f"Reply {n} of {name}." for n in (1, 2) for name in (MODELS[0], MODELS[3])
        ]
        assert len({text.bounding_box()["x"] for text in texts.all()}) == 1
        assert "model-written" not in page.inner_text("#texts")
