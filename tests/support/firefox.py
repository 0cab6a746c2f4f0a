"""Drives Debian's Firefox, which Playwright cannot, through as much of Playwright's page as
support/viewer.py uses."""

from contextlib import contextmanager
from pathlib import Path

from selenium.webdriver import ActionChains, Firefox, FirefoxOptions, FirefoxService, Keys
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.support.wait import WebDriverWait

from support import needs

Driver = Firefox

# Nothing leaves the machine: no name resolves, and the only proxy is a closed port of its own.
PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 1,
    "network.proxy.socks": "127.0.0.1",
    "network.proxy.socks_port": 9,
    "network.proxy.failover_direct": False,
    "network.proxy.allow_bypass": False,
    "network.trr.mode": 5,
}

EVALUATE = """
const [argument, done] = arguments;
Promise.resolve()
    .then(() => (%s))
    .then(value => value instanceof Function ? value(argument) : value)
    .then(value => done([value ?? null]), error => done([null, String(error)]));
"""


@contextmanager
def launch():
    options = FirefoxOptions()
    options.binary_location = needs.tool("firefox-esr")
    options.add_argument("-headless")
    for name, value in PREFERENCES.items():
        options.set_preference(name, value)
    program = needs.conda("geckodriver", "geckodriver=0.37") / "bin/geckodriver"
    with Firefox(options, FirefoxService(str(program))) as driver:
        driver.set_window_size(1280, 900)
        driver.set_script_timeout(60)
        yield driver


class Keyboard:
    def __init__(self, driver):
        self.driver = driver

    def insert_text(self, text):
        ActionChains(self.driver).send_keys(text).perform()

    def press(self, key):
        name = key.upper().replace("ARROW", "ARROW_")
        self.insert_text(getattr(Keys, name) if len(key) > 1 else key)


class Mouse:
    def __init__(self, driver):
        self.driver = driver

    def act(self, action):
        builder = ActionBuilder(self.driver, duration=0)
        action(builder.pointer_action)
        builder.perform()

    def move(self, x, y, steps=1):
        self.act(lambda pointer: pointer.move_to_location(round(x), round(y)))

    def down(self):
        self.act(lambda pointer: pointer.pointer_down())

    def up(self):
        self.act(lambda pointer: pointer.pointer_up())

    def click(self, x, y):
        self.act(lambda pointer: pointer.move_to_location(round(x), round(y)).click())


class Page:
    def __init__(self, driver):
        self.driver = driver
        self.keyboard, self.mouse = Keyboard(driver), Mouse(driver)

    def evaluate(self, source, argument=None):
        value, *error = self.driver.execute_async_script(EVALUATE % source, argument)
        assert not error, error
        return value

    def wait_for_selector(self, selector):
        WebDriverWait(self.driver, 60, 0.02).until(
            lambda driver: driver.find_elements("css selector", selector)
        )

    def click(self, selector):
        self.driver.find_element("css selector", selector).click()

    def reload(self):
        self.driver.refresh()


@contextmanager
def visit(driver, path):
    """Leaving the block fails if a script of the page has thrown since it was loaded."""
    driver.get("about:blank")
    driver.get(Path(path).resolve().as_uri())
    page = Page(driver)
    page.evaluate("addEventListener('error', e => document.body.dataset.error = e.message)")
    yield page
    assert page.evaluate("document.body.dataset.error") is None
