"""page_timing.py PAGE: prints how many milliseconds Chromium takes to draw it, and at most to zoom it."""

import json
import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright  # type: ignore[import-not-found]

# Each time ends when the frame after the change has been painted.
WATCH = """{
    window.painted = () =>
        new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))));
    window.drawn = new Promise(done => new MutationObserver(() => done(painted()))
        .observe(document, {subtree: true, attributeFilter: ["data-ready"]}));
}"""
ZOOM = """async () => {
    const canvas = document.getElementById("canvas"), box = canvas.getBoundingClientRect(), times = [];
    const timed = async act => {
        const start = performance.now();
        act();
        times.push(await painted() - start);
    };
    let zooms = 0;
    for (const share of [0.1, 0.3, 0.5, 0.7, 0.9]) {
        const clientX = box.left + share * box.width;
        const clientY = box.bottom - 18 * (1.5 + 10 * share);
        await timed(() => canvas.dispatchEvent(new MouseEvent("click", {clientX, clientY})));
        zooms += location.hash.includes("zoom");
        await timed(() => document.getElementById("reset").click());
    }
    return {draw: await drawn, zoom: Math.max(...times), zooms};
}"""

if __name__ == "__main__":
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1440, "height": 820})
        page.add_init_script(WATCH)
        page.goto(Path(sys.argv[1]).resolve().as_uri())
        page.evaluate("drawn")
        print(json.dumps(page.evaluate(ZOOM)))
        browser.close()
