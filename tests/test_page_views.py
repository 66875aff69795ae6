"""The call tree, the SVG, --highlight and --diff, in Chromium."""

import pytest

from harness import kiln
from recordings import cpu, native, record

pytestmark = pytest.mark.browser

SHOP = [
    cpu(50, "Shop.main", "Shop.report", "Text.append"),
    cpu(30, "Shop.main"),
    cpu(15, "Shop.main", "Shop.check", "Regex.match", "Regex.step"),
    cpu(5, "Shop.main", "Shop.check", "Regex.compile"),
]
BEFORE = [cpu(10, "A.grown"), cpu(40, "A.shrunk"), cpu(25, "A.same"), cpu(25, "A.gone", "A.below")]
AFTER = [cpu(40, "A.grown"), cpu(10, "A.shrunk"), cpu(25, "A.same"), cpu(25, "A.fresh")]
CHANGES = {
    "fresh": "added",
    "gone": "removed",
    "grown": "much-grown",
    "same": "same",
    "shrunk": "much-shrunk",
}


@pytest.fixture
def show(browser, tmp_path):
    """Any error, dialog or request for something else fails the test."""
    pages, troubles = [], []

    def open_page(form, entries, *options, baseline=None, scripts=True):
        path = tmp_path / f"{len(pages)}.{'svg' if form == 'svg' else 'html'}"
        before = ["--diff", record(tmp_path / "b.jfr", *baseline)] if baseline else []
        kiln("convert", "-o", form, *options, *before, record(tmp_path / "a.jfr", *entries), path)
        page = browser.new_page(viewport={"width": 1200, "height": 700}, java_script_enabled=scripts)
        pages.append(page)
        page.on("pageerror", troubles.append)
        page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: message.type == "error" and troubles.append(message.text))
        page.on("request", lambda request: request.url != path.as_uri() and troubles.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not troubles


def settle(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def rows(page):
    """The numbers of each row, by its frame."""
    settle(page)
    cells = page.eval_on_selector_all(
        "#rows > *", "rows => rows.map(r => [...r.children].map(c => c.textContent))"
    )
    return {row[-1]: row[:-1] for row in cells}


def boxes(page):
    """The width and the class of each of an SVG's frames, by its name."""
    found = page.eval_on_selector_all(
        "#frames g",
        "all => all.map(({children: [t, r]}) => [t.textContent, r.width.baseVal.value, r.classList[0]])",
    )
    return {title.rsplit(" (", 1)[0]: (round(width), paint) for title, width, paint in found}


def test_the_tree_opens_on_its_hot_path_and_follows_clicks(show):
    page = show("tree", SHOP)
    assert list(rows(page)) == ["all", "Shop.main", "Shop.report", "Text.append", "Shop.check"]
    assert rows(page)["Shop.main"] == ["1 s", "100.00%", "300 ms", "30.00%"]
    page.click("text=Shop.check")
    assert list(rows(page))[5:] == ["Regex.match", "Regex.compile"]
    page.click("#collapse")
    assert list(rows(page)) == ["all"]
    page.click("#rows >> text=all", modifiers=["Shift"])
    assert len(rows(page)) == 8


def test_the_tree_follows_keys_and_searches(show):
    page = show("tree", SHOP)
    settle(page)
    for key in ["Down", "Down", "Left", "Down", "Right"]:
        page.press("#outline", f"Arrow{key}")
    assert list(rows(page))[2:] == ["Shop.report", "Shop.check", "Regex.match", "Regex.compile"]
    page.fill("#search", "step")
    assert page.inner_text("mark") == "Regex.step"
    assert page.inner_text("#matched") == "15.00% matched (150 ms)"


def test_the_views_switch(show):
    page = show("tree", SHOP)
    page.click("#show-graph")
    settle(page)
    assert not page.is_visible("#outline")
    page.click("#canvas", position={"x": 1100, "y": page.locator("#canvas").bounding_box()["height"] - 45})
    assert page.inner_text("#focus") == "50.00% of all: Shop.report"
    page.click("#show-tree")
    assert "Shop.check" in rows(page)


def test_a_deep_tree_keeps_few_rows_in_the_page(show):
    page = show("tree", [cpu(1, *["Deep.down"] * 9999, "Deep.end")])
    page.click("#expand")
    page.eval_on_selector("#outline", "outline => outline.scrollTop = 1e7")
    assert "Deep.end" in rows(page)
    assert page.locator("#rows > *").count() < 50


def test_the_svg_zooms_and_searches(show):
    page = show("svg", SHOP)
    whole = boxes(page)
    assert whole == boxes(show("svg", SHOP, scripts=False))
    page.locator("#frames g", has_text="Shop.check").click()
    assert boxes(page)["Shop.check"][0] == whole["all"][0]
    assert "Shop.report" not in boxes(page)
    page.click("#reset")
    assert boxes(page) == whole
    page.keyboard.press("/")
    page.keyboard.type("step|append")
    assert page.text_content("#matched") == "No frame matches"
    page.click("#regex")
    assert page.text_content("#matched") == "65.00% matched (650 ms)"
    assert boxes(page)["Regex.step"][1] == "match"
    page.keyboard.press("Escape")
    assert boxes(page) == whole


def test_a_tall_svg_opens_at_its_root_with_the_search_in_sight(show):
    page = show("svg", [cpu(1, *["Deep.down"] * 200)])
    settle(page)
    for part in (page.locator("#frames g").first, page.locator("#search")):
        assert 0 <= part.bounding_box()["y"] < 700


def test_highlight(show):
    options = ["--highlight", "Regex.*"]
    for scripts in (True, False):
        found = boxes(show("svg", SHOP, *options, scripts=scripts))
        assert {name for name in found if found[name][1] == "match"} == {n for n in found if "Regex" in n}
    page = show("tree", SHOP, *options)
    assert page.inner_text("#matched") == "20.00% highlighted (200 ms)"
    assert page.locator("mark").all_inner_texts() == ["Regex.match", "Regex.compile"]


def test_a_diff_in_the_svg(show):
    found = boxes(show("svg", AFTER, baseline=BEFORE))
    assert found == boxes(show("svg", AFTER, baseline=BEFORE, scripts=False))
    assert {name: found[f"A.{name}"][1] for name in CHANGES} == CHANGES
    assert found["A.below"] == found["A.gone"] == (found["A.same"][0], "removed")


def test_a_diff_in_the_page(show):
    page = show("html", AFTER, baseline=BEFORE)
    settle(page)
    colours = page.eval_on_selector(
        "#canvas",
        """canvas => [0.1, 0.3, 0.5, 0.8, 0.96].map(share => canvas.getContext("2d")
            .getImageData(share * canvas.width, canvas.height - 35, 1, 1).data.join())""",
    )
    assert len(set(colours)) == len(CHANGES)
    page.hover("#canvas", position={"x": 600, "y": page.locator("#canvas").bounding_box()["height"] - 27})
    assert "Baseline 10.00% 100 ms Change +300.0%" in " ".join(page.inner_text("#tooltip").split())
    page.click("#show-tree")
    changes = [rows(page)[f"A.{name}"][-1] for name in CHANGES]
    assert changes == ["new", "removed", "+300.0%", "+0.0%", "\N{MINUS SIGN}75.0%"]


def test_names_stay_text(show):
    name = "</script>]]><script>alert(1)</script><image href='x' onerror='alert(2)'/> &amp; 😀"
    entries = [cpu(1, native(name))]
    assert name in rows(show("tree", entries))
    for scripts in (True, False):
        page = show("svg", entries, "--title", name, scripts=scripts)
        assert name in boxes(page)
        assert page.text_content("#title") == name
