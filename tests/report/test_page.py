"""The page in a real browser, offline."""

import re
import shutil
from contextlib import contextmanager
from itertools import permutations

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from pypdf import PdfReader

import pm4py_ext as px
from tests.odd_logs import ACTIVITY, CASE, build_log, build_plain_log

LABELS = ["<script>alert(1)</script>", "=1+1", "$x$ & {{ 7*7 }}", "a:b", 'it\'s "x"', "審査" * 40]
OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    if program is None:
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE_FLAGS)


@contextmanager
def open_page(browser, path, width=1280, **options):
    """Fails if the page makes a request, opens an alert or logs anything."""
    page = browser.new_page(viewport={"width": width, "height": 720}, offline=True, **options)
    events = []
    for name in ["request", "dialog", "pageerror", "console"]:
        page.on(name, lambda event: events.append(getattr(event, "url", event)))
    page.set_default_timeout(15_000)
    page.goto(path.as_uri())
    page.wait_for_selector("body.ready")
    yield page
    assert events == [path.as_uri()]
    page.close()


@pytest.fixture
def page(browser, demo_report):
    with open_page(browser, demo_report[1] / "report.html") as page:
        yield page


def download_table(page, selector):
    with page.expect_download() as download:
        page.locator(f"{selector} .download").press("Enter")
    return pd.read_csv(download.value.path(), dtype=str)


def test_the_first_screen_holds_the_headlines_and_no_internals(page):
    box = page.locator(".headlines").bounding_box()
    assert box["y"] + box["height"] <= 720
    texts = page.locator("header, section:not(:has(h2:text('For the analyst')))").all_inner_texts()
    assert not re.search(r"case:|:count|!=|<=|\bp_\d|<END>|<EOS>|\bnan\b|None|NaT", " ".join(texts))


def test_a_keyboard_user_sees_and_downloads_the_cases_of_a_finding(page, demo_report):
    expected = demo_report[0].dropna(subset="rank").set_index("rank")["case_ids"][1]
    while not page.evaluate("document.activeElement.matches('.headlines .cases')"):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert sorted(download_table(page, "dialog")["Case"]) == sorted(expected)
    page.locator("dialog summary").first.press("Enter")
    expect(page.locator("dialog details").first).to_contain_text("Create Request → Check Budget")
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_be_hidden()
    expect(page.locator(".headlines .cases").first).to_be_focused()


def test_every_link_has_one_target(page):
    targets = page.eval_on_selector_all("a", "links => links.map(link => link.hash)")
    assert len(targets) > 15
    assert {page.locator(target).count() for target in set(targets)} == {1}
    page.locator(".headlines a").last.click()
    expect(page.locator(":target")).to_be_in_viewport()


def test_any_open_case_can_be_found(page, demo_report):
    case_id = pd.read_csv(demo_report[1] / "open-cases.csv")["Case"].iloc[-1]
    page.locator("#open-cases input").fill(case_id)
    expect(page.locator("#open-cases tbody tr")).to_have_count(1)
    cells = page.locator("#open-cases td")
    styles = cells.evaluate_all("cells => cells.map(cell => getComputedStyle(cell).fontStyle)")
    assert (styles[1], styles[3]) == ("normal", "italic")
    page.locator("#open-cases td button").click()
    expect(page.locator("dialog td").first).to_have_text(case_id)


def test_tables_sort_by_value(page):
    page.locator("#activities .more").click()
    for is_descending in [False, True]:
        page.locator("#activities").get_by_text("Events", exact=True).press("Enter")
        texts = page.locator("#activities td:nth-child(2)").all_text_contents()
        counts = [int(text.replace(",", "")) for text in texts]
        assert (len(counts), counts) == (12, sorted(counts, reverse=is_descending))


def test_a_decision_leads_to_its_rules_and_back(page):
    number = page.locator("#rules td").first.inner_text()
    page.locator(f"#decision-{number}").press("Enter")
    assert page.locator("#decisions td:first-child").all_inner_texts() == [number]
    assert set(page.locator("#rules td:first-child").all_inner_texts()) == {number}
    page.locator("#rules td a").first.click()
    expect(page.locator(f"#decision-{number}")).to_be_in_viewport()


def test_drawings_are_legible_without_scrolling(page):
    assert page.evaluate(
        "[...document.querySelectorAll('.canvas')].every(x => x.scrollWidth <= x.clientWidth)"
    )
    heights = page.locator("svg text:visible").evaluate_all(
        "texts => texts.map(text => text.getBoundingClientRect().height)"
    )
    assert min(heights) >= 10


def test_the_map_has_a_control_for_detail(browser, tmp_path):
    px.write_report(build_log(*permutations("abcde")), tmp_path / "report.html", completed="all")
    with open_page(browser, tmp_path / "report.html") as page:
        step_count = page.locator(".levels svg text:visible").count()
        page.get_by_label("Main steps").press("ArrowRight")
        assert page.locator(".levels svg text:visible").count() > step_count


def test_a_phone_in_dark_mode_shows_every_cell_without_scrolling_sideways(browser, demo_report):
    with open_page(browser, demo_report[1] / "report.html", 390, color_scheme="dark") as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        edges = page.locator("td").evaluate_all(
            "x => x.map(td => td.getBoundingClientRect().right)"
        )
        assert max(edges) <= 390
        expect(page.locator("body")).to_have_css("background-color", "rgb(20, 24, 28)")
        page.get_by_text("Switch theme").click()
        expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_the_pdf_keeps_every_column(page, tmp_path):
    cells = page.locator("main th, main tbody tr:first-child td").all_text_contents()
    page.pdf(path=tmp_path / "report.pdf", prefer_css_page_size=True)
    pages = PdfReader(tmp_path / "report.pdf").pages
    text = re.sub(r"\s", "", "".join(page.extract_text() for page in pages))
    assert [cell for cell in cells if re.sub(r"\s", "", cell) not in text] == []
    assert len(pages) <= 12


def test_user_text_stays_text_in_the_page_and_the_tables(browser, tmp_path):
    log = build_plain_log().replace({ACTIVITY: dict(zip("abcdef", LABELS, strict=True))})
    log = log.replace({"north": "<img src=x>"}).assign(**{CASE: "@" + log[CASE]})
    px.write_report(log, tmp_path / "report.html", title="<b>", tables=tmp_path)
    escaped = {label.replace("=1", "'=1") for label in LABELS}
    assert set(pd.read_csv(tmp_path / "activities.csv")["Activity"]) == escaped
    assert pd.read_csv(tmp_path / "findings-cases.csv")["case id"].str.startswith("'@").all()
    with open_page(browser, tmp_path / "report.html", 390) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert set(LABELS) <= set(page.locator("td").all_text_contents())
        assert (page.locator("script").count(), page.locator("img, b, .failure").count()) == (2, 0)
        assert set(download_table(page, "#activities")["Activity"]) == escaped
