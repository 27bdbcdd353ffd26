"""Headless Chromium and Firefox, and the flame graph page as a user sees it."""
# packages: chromium chromium-driver firefox-esr python3-selenium fonts-dejavu-core
import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.firefox.service import Service as FirefoxService

import tools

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


def start_firefox():
    """Debian has no geckodriver."""
    geckodriver = tools.conda("geckodriver", "geckodriver=0.36") / "bin/geckodriver"
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr")
    for flag in ("--headless", "--width=1280", "--height=900"):
        options.add_argument(flag)
    # It looks up no host, and starts no spare processes.
    for name, value in {"network.dns.disabled": True, "network.proxy.type": 0, "dom.ipc.processCount": 1,
                        "dom.ipc.processPrelaunch.enabled": False}.items():
        options.set_preference(name, value)
    driver = webdriver.Firefox(service=FirefoxService(str(geckodriver), log_path=os.devnull), options=options)
    driver.set_script_timeout(120)
    return driver


class Page:
    def __init__(self, driver, path):
        self.driver = driver
        self.console_errors()
        self.open(path.as_uri())

    def open(self, url):
        # Where only the fragment differs, the browser would keep the page.
        self.driver.get("about:blank")
        self.driver.get(url)
        self.driver.execute_script("""
            const { dataset } = document.body;
            addEventListener("error", (event) => dataset.error = event.message);""")
        self.settle()

    def console_errors(self):
        """Only Chromium's driver has these, which include errors while loading and refused requests."""
        log = self.driver.get_log("browser") if self.driver.name == "chrome" else []
        return [entry for entry in log if entry["level"] == "SEVERE"]

    def settle(self):
        """Waits until what was asked for is drawn, and checks that nothing went wrong."""
        assert not self.driver.execute_async_script("""
            const done = arguments[0];
            requestAnimationFrame(() => requestAnimationFrame(() => done(document.body.dataset.error)));""")
        assert not self.console_errors()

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

    def type_into(self, selector, text):
        self.find(selector).send_keys(text)
        self.settle()

    def choose(self, selector, value):
        self.click(f"{selector} option[value='{value}']")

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

    def rows(self, selector):
        return self.driver.execute_script("""
            return [...document.querySelectorAll(`${arguments[0]} tbody tr`)].map(
                (row) => [...row.cells].map((cell) => cell.textContent))""", selector)

    def table(self):
        """Each row's name, self and total."""
        return [(row[4], row[0], row[2]) for row in self.rows("#table")]
