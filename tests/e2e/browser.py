"""Headless Chromium, and the flame graph page as a user sees it."""
# packages: chromium chromium-driver python3-selenium fonts-dejavu-core
import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

ROW_HEIGHT, LANE_HEIGHT = 19, 22


def start_chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("headless", "disable-gpu", "disable-quic", "disable-background-networking", "disable-sync",
                 "disable-component-update", "disable-dev-shm-usage", "no-first-run", "window-size=1280,900",
                 "host-resolver-rules=MAP * ~NOTFOUND", *["no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument("--" + flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
    driver.set_script_timeout(120)
    return driver


class Page:
    def __init__(self, driver, path):
        self.driver = driver
        driver.get_log("browser")
        driver.get(path.as_uri())
        self.settle()

    def settle(self):
        """Waits until what was asked for is drawn, and checks that nothing went wrong."""
        self.driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")
        assert not [entry for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def text(self, selector):
        return " ".join(self.find(selector).text.split())

    def click(self, selector):
        self.find(selector).click()
        self.settle()

    def press(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)
        self.settle()

    def point(self, *points, press=False):
        """Moves the mouse through the points, with its button down if asked."""
        actions = webdriver.ActionChains(self.driver, duration=0)
        mouse = actions.w3c_actions.pointer_action
        mouse.move_to_location(*points[0])
        if press:
            mouse.pointer_down()
        for point in points[1:]:
            mouse.move_to_location(*point)
        if press:
            mouse.pointer_up()
        actions.perform()
        self.settle()

    def box_at(self, share, row):
        area = self.find("#flame canvas").rect
        return round(area["x"] + share * area["width"]), round(area["y"] + (row + 0.5) * ROW_HEIGHT)

    def time_at(self, share, lane=0):
        ruler, lanes = self.find("#ruler").rect, self.find("#lanes").rect
        return round(ruler["x"] + share * ruler["width"]), round(lanes["y"] + (lane + 0.5) * LANE_HEIGHT)

    def colour_at(self, point):
        return tuple(self.driver.execute_script("""
            const [x, y] = arguments, canvas = document.elementFromPoint(x, y);
            const { left, top } = canvas.getBoundingClientRect();
            return [...canvas.getContext("2d").getImageData(x - left, y - top, 1, 1).data]""", *point))

    def table(self):
        """Each row's name, self and total."""
        return [tuple(row) for row in self.driver.execute_script("""
            return [...document.querySelectorAll("tbody tr")].map(
                (row) => [4, 0, 2].map((column) => row.cells[column].textContent))""")]
