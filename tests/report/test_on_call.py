"""The report of 30 datasets, used on a phone and on a laptop."""

from datetime import UTC, date, datetime

import pytest
from support.browser import chromium
from support.reports import dates, is_on_screen, overflowing, project_of, record, swipe, written

from dq.core.records import RuleRecord, Waiver

pytestmark = pytest.mark.slow

LONG = "größe." + "a_long_name_" * 5
OLD_BLOCK, WAIVED, NEW_BLOCK = date(2025, 6, 10), date(2025, 12, 30), date(2025, 12, 31)
RULE = RuleRecord(rule='ColumnValues "a" matches "' + "[0-9a-f]" * 30 + '"', result="FAIL")


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """`year` was blocked in June, and `orders` on its newest date. `unused` has never run."""
    folder = tmp_path_factory.mktemp("thirty")
    healthy = [*(f"feed_{number}" for number in range(26)), LONG]
    project = project_of(folder, [*healthy, "unused", "year", "orders"])
    for name in healthy:
        record(project.dataset(name), NEW_BLOCK)
    for day in dates(365):
        record(project.dataset("year"), day, "blocked" if day == OLD_BLOCK else "published")
    waiver = Waiver(target="min_score", by="ann", reason="a holiday", at=datetime.now(UTC))
    record(project.dataset("orders"), WAIVED, waivers=[waiver])
    for number, outcome in enumerate(["error", "blocked"], 1):
        record(project.dataset("orders"), NEW_BLOCK, outcome, number, rules=[RULE])
    return written(project, folder)


@pytest.fixture(scope="module", params=[(390, 664), (1280, 720)], ids=["phone", "laptop"])
def browser(request, url):
    with chromium(*request.param) as browser:
        browser.page.goto(url)
        yield browser


@pytest.fixture
def page(browser, url):
    browser.page.goto(f"{url}#")
    browser.page.wait_for_selector(".overview")
    yield browser.page
    assert (browser.errors, browser.outside) == ([], [])


def shown(page, selector):
    return page.locator(f"section:visible {selector}")


def open_dataset(page, name):
    page.click(f".overview .name >> text='{name}'")
    page.wait_for_selector(f"h1:text-is('{name}')")


def centre_of(part):
    part.evaluate("(part) => part.scrollIntoView({block: 'center'})")
    box = part.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def wait_for_date(page, day):
    heading = shown(page, ".day h2").filter(has_text=str(day))
    heading.wait_for()
    assert is_on_screen(page, heading)
    return heading.inner_text()


def test_the_first_screen_names_the_two_in_trouble(page):
    assert shown(page, "h2").inner_text() == "2 of 30 datasets are in trouble: orders, year"
    new, old, unused, healthy = page.locator(".overview tbody tr").all()[:4]
    assert all(is_on_screen(page, part) for part in (shown(page, "h2"), new, old))
    assert f"dq explain orders --date {NEW_BLOCK}" in new.inner_text()
    assert "later dates are published" in old.inner_text()
    assert "later dates" not in new.inner_text()
    assert "never run" in unused.inner_text() and "dq run unused" in unused.inner_text()
    colour = "(row) => getComputedStyle(row.querySelector('.badge')).backgroundColor"
    assert len({row.evaluate(colour) for row in (new, old, unused, healthy)}) == 4
    assert overflowing(page) == []


def test_a_blocked_date_says_how_to_unblock_it(page):
    page.click(f".overview >> text='{NEW_BLOCK}'")
    assert wait_for_date(page, NEW_BLOCK) == f"Rules of {NEW_BLOCK} blocked"
    verbs = [line.split()[1] for line in shown(page, ".steps code").all_inner_texts()]
    assert verbs == ["explain", "reprocess", "waive", "reprocess", "retract"]
    assert overflowing(page) == []
    page.go_back()
    page.wait_for_selector(".overview")


def test_the_overviews_squares_have_a_legend(page):
    legend = shown(page, ".legend.squares")
    assert is_on_screen(page, legend)
    states = [text.lstrip("w×\n") for text in legend.locator("span").all_inner_texts()]
    assert states == ["published", "published with a waiver", "blocked"]


def test_the_keyboard_reaches_a_date_and_follows_it_to_its_panel(page):
    def focused():
        return page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.innerText")

    open_dataset(page, "year")
    assert focused() == "year"
    for key in ("Tab", "Tab", "ArrowLeft", "ArrowUp"):
        page.keyboard.press(key)
    assert focused() == "2025-12-23 published"
    page.keyboard.press("Enter")
    assert wait_for_date(page, "2025-12-23") == focused()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    wait_for_date(page, "2025-12-24")
    assert focused() == "Next date"


def test_the_arrows_stay_under_the_pointer_and_each_attempt_is_shown(page):
    page.click(f".overview >> text='{NEW_BLOCK}'")
    wait_for_date(page, NEW_BLOCK)
    assert shown(page, ".attempts .badge").all_inner_texts() == ["blocked", "error"]
    page.mouse.wheel(0, -100)
    page.wait_for_timeout(200)
    arrows = shown(page, ".stepper button").all()
    places = [arrow.bounding_box() for arrow in arrows]
    for place, day in zip(places, (WAIVED, NEW_BLOCK), strict=True):
        page.mouse.click(place["x"] + 5, place["y"] + 5)
        wait_for_date(page, day)
        assert [arrow.bounding_box() for arrow in arrows] == places
    page.go_back()
    wait_for_date(page, WAIVED)


def test_a_waived_date_is_not_drawn_as_clean(page):
    open_dataset(page, "orders")
    square = shown(page, f".calendar [aria-label='{WAIVED} published with a waiver']")
    assert square.inner_text() == "w"
    assert "waived" in shown(page, "[data-figure=scores] .legend").text_content()
    square.click()
    assert wait_for_date(page, WAIVED).endswith("with a waiver")
    assert "ann waived min_score: a holiday" in shown(page, ".remarks").inner_text()


def test_links_to_what_the_report_lacks_say_so(page, url):
    page.goto(f"{url}#{LONG}/{NEW_BLOCK}")
    assert wait_for_date(page, NEW_BLOCK) == f"Rules of {NEW_BLOCK} published"
    assert overflowing(page) == []
    page.goto(f"{url}#{LONG}/2026-03-01")
    assert wait_for_date(page, "2026-03-01") == "No attempt for 2026-03-01"
    assert shown(page, ".rules").is_hidden()
    shown(page, "[aria-label='Previous date']").click()
    wait_for_date(page, NEW_BLOCK)
    for address, words in {
        "absent/2026-03-01": "no dataset named absent",
        "unused/2026-03-01": "nothing on unused 2026-03-01",
        "%E0": "no dataset named %E0",
    }.items():
        page.goto(f"{url}#{address}")
        assert is_on_screen(page, page.wait_for_selector(f".notice:has-text('{words}')"))


@pytest.mark.parametrize("off_centre", [-4, 4])
def test_a_red_dot_opens_its_own_date(page, off_centre):
    open_dataset(page, "year")
    x, y = centre_of(shown(page, "[data-figure=scores] .point"))
    page.mouse.move(x + off_centre, y)
    page.wait_for_selector(".hoverlayer .legend")
    page.mouse.click(x + off_centre, y)
    page.wait_for_url("**#year/*")
    assert page.url.endswith(f"#year/{OLD_BLOCK}")


def test_a_double_click_undoes_a_zoom_and_opens_nothing(page):
    open_dataset(page, "year")
    chart, span = shown(page, "[data-figure=scores]"), "(plot) => plot.layout.xaxis.range"
    whole, (x, y) = chart.evaluate(span), centre_of(chart)
    page.mouse.move(x - 40, y)
    page.mouse.down()
    page.mouse.move(x + 40, y, steps=4)
    page.mouse.up()
    assert chart.evaluate(span) != whole
    page.wait_for_timeout(500)  # Or the drag counts as the first click.
    page.mouse.move(x, y)
    page.wait_for_selector(".hoverlayer .legend")
    page.mouse.dblclick(x, y)
    page.wait_for_timeout(600)  # A single click would have opened its date by now.
    assert chart.evaluate(span) == whole and page.url.endswith("#year")


def test_fingers_scroll_the_page_and_the_calendar_and_tap_a_dot(page):
    open_dataset(page, "year")
    calendar = shown(page, ".calendar")
    calendar.scroll_into_view_if_needed()
    assert is_on_screen(page, calendar.locator("a").last)
    if page.viewport_size["width"] == 390:
        start = calendar.evaluate("(part) => part.scrollLeft")
        swipe(page, calendar, across=150)
        assert calendar.evaluate("(part) => part.scrollLeft") < start - 100
    for chart in ("[data-figure=scores]", "[data-figure=column-0]", ".metric-figure"):
        before = swipe(page, shown(page, chart), down=150)
        assert page.evaluate("scrollY") < before - 100
    swipe(page, shown(page, "[data-figure=scores] .point"))
    page.wait_for_url("**#year/*")
    assert page.url.endswith(f"#year/{OLD_BLOCK}")
