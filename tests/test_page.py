"""The flame graph page, in Chromium."""

import random

import pytest

from harness import collapsed, kiln
from recordings import cpu, java, native, notice, program, record, wall

pytestmark = pytest.mark.browser

ROW = 18
SHOP = [
    cpu(50, "shop/Shop.main", "shop/Shop.report", "java/lang/StringBuilder.append"),
    cpu(10, "shop/Shop.main", java("shop/Shop.report", "interpreted")),
    cpu(30, "shop/Shop.main", "shop/Shop.validate", "java/util/regex/Pattern$Begin.match"),
    cpu(10, "shop/Shop.main", "shop/Shop.validate", native("byte[]_copy"), native("fault", "kernel")),
]
# Keeps the labels of the latest painting.
WATCH_LABELS = """{
    const prototype = CanvasRenderingContext2D.prototype, {scale, fillText} = prototype;
    prototype.scale = function (...rest) { window.labels = []; scale.apply(this, rest); };
    prototype.fillText = function (...rest) { window.labels.push(rest[0]); fillText.apply(this, rest); };
}"""


class Graph:
    """A place in the graph is a share of its width and a row, counted from the root's edge."""

    def __init__(self, page):
        self.page = page

    def text(self, selector):
        return self.page.inner_text(selector)

    def settle(self):
        self.page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def point(self, share, row):
        box = self.page.locator("#canvas").bounding_box()
        distance = (row + 0.5) * ROW
        icicle = self.page.get_attribute("#icicle", "aria-pressed") == "true"
        return box["x"] + share * box["width"], box["y"] + (distance if icicle else box["height"] - distance)

    def tip(self, share, row):
        self.settle()
        self.page.mouse.move(*self.point(share, row))
        return " ".join(self.text("#tooltip").split()) if self.page.is_visible("#tooltip") else None

    def click(self, share, row):
        self.page.mouse.click(*self.point(share, row))

    def colour(self, share, row):
        """Of a flame graph, above the label."""
        self.settle()
        return self.page.eval_on_selector(
            "#canvas",
            """(canvas, [share, up]) => canvas.getContext("2d")
                .getImageData(share * canvas.width, canvas.height - up * devicePixelRatio, 1, 1)
                .data.join()""",
            [share, (row + 1) * ROW - 1.5],
        )

    def labels(self):
        self.settle()
        return self.page.evaluate("labels")

    def search(self, query):
        self.page.fill("#search", query)
        return self.text("#matched")


@pytest.fixture
def show(browser, tmp_path):
    """Opens the page of a recording. Any error, dialog or request for something else fails the test."""
    pages, troubles = [], []

    def open_page(entries, *options, settings=None, width=1200, **context):
        path = tmp_path / f"{len(pages)}.html"
        kiln("convert", *options, record(tmp_path / "a.jfr", *entries, **(settings or {})), path)
        page = browser.new_page(viewport={"width": width, "height": 700}, **context)
        pages.append(page)
        page.on("pageerror", troubles.append)
        page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: message.type == "error" and troubles.append(message.text))
        page.on("request", lambda request: request.url != path.as_uri() and troubles.append(request.url))
        page.add_init_script(WATCH_LABELS)
        page.goto(path.as_uri())
        return Graph(page)

    open_page.troubles = troubles
    yield open_page
    for page in pages:
        page.close()
    assert not troubles


def test_header(show):
    graph = show([program("shop.Shop"), notice("perf events were denied"), *SHOP])
    assert graph.page.title() == graph.text("h1") == "CPU time flame graph"
    assert "shop.Shop" in graph.text("#subject")
    facts = " ".join(graph.text("#facts").split())
    assert "CPU time 1 s Samples 100 Engine ctimer Interval 10 ms Duration 3 s" in facts
    assert "Started" in facts
    assert graph.text("#caveats") == "perf events were denied"
    assert graph.text("#legend").split("\n") == ["Java compiled", "Native", "Kernel"]


def test_wall_time_is_not_called_cpu_time(show):
    entries = [wall(1, "A.a"), wall(3, "A.b", state="blocked")]
    text = show(entries, settings={"event": "wall", "engine": "wall", "wall": 10_000_000}).text("header")
    assert "Wall-clock time" in text
    assert "25% running, 75% blocked" in text
    assert "CPU" not in text


def test_tiers_of_a_method_are_one_frame_and_its_tooltip_tells_them_apart(show):
    graph = show(SHOP)
    assert graph.tip(0.3, 2) == (
        "shop/Shop.report Total 60.00% 600 ms 60 samples Self 10.00% 100 ms 10 samples "
        "Java compiled 83.33% Interpreted 16.67%"
    )
    assert graph.tip(0.3, 4) is None


def test_zoom(show):
    graph = show(SHOP)
    graph.click(0.8, 2)
    assert graph.text("#focus") == "40.00% of all: shop/Shop.validate"
    assert graph.tip(0.1, 3).startswith("byte[]_copy Total 10.00%")
    assert "shop/Shop.report" not in graph.labels()
    graph.page.click("#reset")
    assert graph.tip(0.1, 2).startswith("shop/Shop.report")
    graph.click(0.8, 2)
    graph.page.keyboard.press("Escape")
    assert graph.page.is_disabled("#reset")


def test_search(show):
    graph = show(SHOP)
    plain = graph.colour(0.65, 3)
    assert graph.search("BYTE[]") == "10.00% matched (100 ms)"
    assert graph.colour(0.65, 3) not in (plain, graph.colour(0.3, 3))
    assert graph.search("regex.Pattern$Begin").startswith("30.00%")
    assert graph.search("shop").startswith("100.00%")
    assert graph.search("report|fault") == "No frame matches"
    graph.page.click("#regex")
    assert graph.text("#matched").startswith("70.00%")
    graph.click(0.8, 2)
    assert graph.text("#matched").endswith("25.00% of this zoom")
    assert graph.search("(") == "Not a valid regular expression"


def test_colours_follow_the_frame_type_and_the_theme(show):
    places = [(0.3, 2), (0.65, 3), (0.65, 4)]
    graphs = [show(SHOP, color_scheme=scheme, device_scale_factor=2) for scheme in ("light", "dark")]
    assert len({graph.colour(*place) for graph in graphs for place in places}) == 6
    assert graphs[0].page.eval_on_selector("#canvas", "canvas => canvas.width / canvas.clientWidth") == 2


def test_labels_lose_their_package_first(show):
    graph = show([cpu(1, "org/apache/catalina/core/Valve.invoke"), cpu(7, "z/Z.z")], width=2400)
    assert "org/apache/catalina/core/Valve.invoke" in graph.labels()
    graph.page.set_viewport_size({"width": 1200, "height": 500})
    assert "o/a/c/c/Valve.invoke" in graph.labels()
    graph.page.set_viewport_size({"width": 840, "height": 500})
    assert "Valve.invoke" in graph.labels()


def test_reversed_and_inverted(show):
    graph = show(SHOP, "--reverse")
    assert graph.page.get_attribute("#icicle", "aria-pressed") == "true"
    assert graph.tip(0.3, 1) == "java/lang/StringBuilder.append Total 50.00% 500 ms 50 samples Java compiled"
    graph.page.click("#icicle")
    assert graph.tip(0.3, 2).startswith("shop/Shop.report")
    assert show(SHOP, "-r", "-i").page.get_attribute("#icicle", "aria-pressed") == "false"


def test_frames_left_out_by_minwidth_are_not_counted_as_self(show):
    graph = show(SHOP, "--minwidth", "20")
    assert graph.tip(0.65, 3) is None
    assert "Total 40.00% 400 ms 40 samples Self 0.00%" in graph.tip(0.65, 2)
    assert graph.tip(0.75, 3).startswith("java/util/regex")


@pytest.mark.parametrize("options", [[], ["--inverted"]])
def test_a_stack_ten_thousand_deep_opens_at_its_root(show, options):
    graph = show([cpu(1, *["Deep.down"] * 9999, "Deep.end")], *options)
    assert graph.tip(0.5, 0).startswith("all")
    graph.page.set_viewport_size({"width": 900, "height": 400})
    assert graph.tip(0.5, 0).startswith("all")
    graph.page.eval_on_selector("#graph", f"graph => graph.scrollTop = {10**7 if options else 0}")
    assert "Deep.end" in graph.labels()


def test_names_stay_text(show):
    name = "</script><!--<script>alert(1)</script><img src=x onerror=alert(2)> \"'\\ &amp; ; 😀"
    entries = [program(name), notice(name), cpu(1, native(f"{name}\nnext"), thread=name)]
    graph = show([*entries, cpu(1, native(f"{name}😀"), thread=name)], "-t", "--title", name)
    assert graph.page.title() == graph.text("h1") == graph.text("#caveats") == name
    assert graph.text("#subject").startswith(name)
    assert graph.tip(0.2, 1).startswith(f"[{name} tid=1] Total")
    assert graph.tip(0.2, 2).startswith(f"{name} next Total")
    assert graph.tip(0.7, 2).startswith(f"{name}😀 Total")
    assert graph.page.locator("img").count() == 0


def test_the_policy_forbids_requests(show):
    refused = show(SHOP).page.evaluate(
        """new Promise(done => {
            addEventListener("securitypolicyviolation", event => done(event.effectiveDirective));
            fetch("data:,x").then(() => done("nothing"), () => {});
        })"""
    )
    assert refused == "connect-src"
    show.troubles.clear()


def test_an_empty_profile_explains_itself(show):
    assert "the program was idle" in show([]).text("#empty")
    assert "No sample passed the filters" in show(SHOP, "-I", "nothing").text("#empty")


def test_the_page_agrees_with_collapsed_stacks_on_a_random_profile(show, tmp_path):
    chance = random.Random(2)

    def frame():
        return java(f"p/é{chance.randrange(40):02}.m", chance.choice(["compiled", "inlined", "c1"]))

    graph = show(
        [cpu(chance.randint(1, 40), *(frame() for _ in range(chance.randint(1, 6)))) for _ in range(900)]
    )
    stacks = collapsed(kiln("convert", "-o", "collapsed", tmp_path / "a.jfr").stdout)
    for name in sorted(stacks.frames())[::4]:
        assert graph.search(name).startswith(f"{100 * stacks.share(name):.2f}% matched")
