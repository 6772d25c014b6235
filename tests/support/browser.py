"""Using the dashboard in Chromium."""

import shutil

from axe_playwright_python.sync_playwright import Axe

from tests.support.server import ADMIN_TOKEN

CHROMIUM = shutil.which("chromium")
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
PATIENCE_MS = 60_000
# Only the violations leave the page: the full report costs more to copy than to make.
VIOLATIONS = """async () => {
  const { violations } = await axe.run({ reporter: "no-passes", resultTypes: ["violations"] });
  return violations.flatMap((each) => each.nodes.map((node) => `${each.id}: ${node.html}`));
}"""
# Pairs of axis labels that touch, and labels that are tiny or off the screen.
ILLEGIBLE = """() => [...document.querySelectorAll("svg")].flatMap((svg) => {
  const labels = [...svg.querySelectorAll(":scope > text")].filter((t) => t.checkVisibility());
  const boxes = labels.map((label) => label.getBoundingClientRect());
  const touch = (a, b) =>
    a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
  const bad = (box, n) => box.width && (box.height < 11 || box.left < 0 || box.right > innerWidth
    || boxes.slice(0, n).some((other) => touch(box, other)));
  return labels.filter((_, n) => bad(boxes[n], n)).map((label) => label.textContent);
})"""
# Boxes that hide part of what they hold.
CLIPPED = """() => [...document.querySelectorAll(".card, pre")]
  .filter((box) => box.scrollWidth > box.clientWidth + 1)
  .map((box) => box.innerText.slice(0, 80))"""


def sign_in(page, path):
    page.goto(path)
    page.get_by_label("Token").fill(ADMIN_TOKEN)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Sign out").wait_for()


def confirm(page, button, reason):
    page.get_by_label("Reason").fill(reason)
    page.get_by_role("button", name=button).click()


def check_usable(page):
    page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
    page.evaluate(Axe().axe_script)
    for scheme, width in (("dark", 320), ("light", 1280)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(VIOLATIONS) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(ILLEGIBLE) == []
        assert page.evaluate(CLIPPED) == []
