import pytest
from support import browser, firefox


@pytest.fixture(scope="module")
def chromium():
    with browser.launch() as launched:
        yield launched


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def any_browser(request):
    if request.param == "chromium":
        yield request.getfixturevalue("chromium")
        return
    with firefox.launch() as launched:
        yield launched
