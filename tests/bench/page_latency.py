#!/usr/bin/python3
"""Prints the CPU time that the main thread of Chromium takes for each action on a very large page."""
import pathlib
import statistics
import sys
import tempfile

from report_scaling import make_recording

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "e2e"))
from browser import Page, start_chromium  # noqa: E402
from harness import unspool  # noqa: E402


def main(driver, folder):
    def cost(action):
        def spent():
            metrics = driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
            return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")
        before = spent()
        action()
        return 1000 * (spent() - before)

    unspool("report", make_recording(folder / "large.unspool", 10**6), "-o", folder / "large.html")
    page = Page(driver, folder / "large.html")
    driver.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
    nodes = driver.execute_script("return JSON.parse(document.scripts[0].text).nodes.length / 3")
    print(f"{nodes} nodes, {(folder / 'large.html').stat().st_size / 1e6:.1f} MB")
    page.click("#show-filters")
    page.click("#view-flame")
    box, start, end = page.box_at(0.1, 2), page.time_at(0.2), page.time_at(0.8)
    actions = {
        "hover": lambda: page.point(box),
        "zoom": lambda: page.point(box, press=True),
        "zoom out": lambda: page.press("\ue00c"),
        "open search": lambda: page.press("/"),
        "search": lambda: page.press("7\n"),
        "inverted": lambda: page.press("2"),
        "functions": lambda: page.press("3"),
        "callers": lambda: page.press("4"),
        "flame graph": lambda: page.press("1"),
        "select a range": lambda: page.point(start, end, press=True),
        "clear the search and range": lambda: page.press("\ue00c\ue00c"),
        "short names": lambda: page.choose("#names", "short"),
        "full names": lambda: (page.choose("#names", ""), page.click("#view-flame")),
    }
    rounds = [[cost(action) for action in actions.values()] for _ in range(5)]
    for name, costs in zip(actions, zip(*rounds)):
        print(f"{name:28}{statistics.median(costs):5.0f} ms")


if __name__ == "__main__":
    with start_chromium() as chromium, tempfile.TemporaryDirectory() as scratch:
        main(chromium, pathlib.Path(scratch))
