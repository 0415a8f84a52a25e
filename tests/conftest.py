import pytest

from tests.support.browser import chromium, log_in
from tests.support.installation import Installation
from tests.support.mock_provider import MockProvider, Says

PASSWORD = "correct horse 42"


@pytest.fixture
def fresh(tmp_path):
    with Installation(tmp_path) as installation:
        yield installation


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A running server, with models on a mock provider and an admin who has a token and a password."""
    with (
        MockProvider() as mock,
        Installation(tmp_path_factory.mktemp("home"), sessions_per_minute=1000) as site,
    ):
        site.token, site.mock = site.new_token("admin", "admin"), mock
        site.server = site.serve()
        site.request("PATCH", "users/1/", {"password": PASSWORD})
        site.add_models(mock.url, "gpt-a", "claude-b", "qwen-c", "gemini-judge", "deepseek-judge")
        yield site


@pytest.fixture
def remote(site):
    """The site's mock provider, with no script or request left from another test."""
    site.mock.reset(Says())
    return site.mock


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(browser):
    """A page that fails its test on any script error, or any request to another host."""
    problems = []
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        context.on("weberror", lambda event: problems.append(event.error))
        context.on(
            "request",
            lambda request: request.url.startswith("http://127.0.0.1") or problems.append(request.url),
        )
        yield context.new_page()
    assert not problems


@pytest.fixture
def page(tab, site):
    log_in(tab, site.url, "admin", PASSWORD)
    return tab
