"""A browser, and a lab behind either transport, with the scripted server as its model."""

from contextlib import ExitStack

import labs
import pytest
from website import Website


@pytest.fixture(scope="module")  # Playwright holds this thread's event loop for as long as it lives
def browser():
    if not (labs.CHROMIUM or labs.FIREFOX):
        pytest.skip("Chromium is not on PATH.")
    with labs.firefox() if labs.FIREFOX else labs.chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def pyodide():
    if not labs.PYODIDE.is_dir():
        pytest.skip("Pyodide is missing: run npm ci in web/.")
    return labs.PYODIDE


@pytest.fixture(scope="session")
def exported(pyodide, tmp_path_factory):
    """A folder with the site deep inside it."""
    folder = tmp_path_factory.mktemp("site")
    labs.export(folder / "some/sub path")
    return folder


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def model(server):
    """The scripted server, which a page may call too."""
    server.cors = True
    return server


@pytest.fixture
def home(tmp_path):
    """The folder of the local lab's agent."""
    return tmp_path / "tyke/agents/my-agent"


@pytest.fixture
def api(stack):
    """A web service for skills to call."""
    site = stack.enter_context(Website())
    handler = site.server.RequestHandlerClass
    handler.do_OPTIONS = handler.answer  # a browser's preflight
    return site


@pytest.fixture
def serve(stack, model, ws):
    return lambda *args, **options: stack.enter_context(labs.served(*args, cwd=ws, **options))


@pytest.fixture
def newcomer(browser, stack):
    """Makes a person with a browser of their own. A script's error or a breach of the page's
    policy fails the test."""
    faults = []

    def make():
        context = stack.enter_context(browser.new_context())
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda m: "Security Policy" in m.text and faults.append(m.text))
        person = labs.Person(context.new_page())
        person.page.on("dialog", lambda dialog: dialog.accept())  # leaving with unsaved edits
        person.requests = []
        context.on("request", lambda request: person.requests.append(request))
        return person

    yield make
    # Firefox also reports the engine's refusals, which the page catches last of all and shows.
    assert not [f for f in faults if not (labs.FIREFOX and getattr(f, "name", "") == "Error")]


@pytest.fixture
def host(exported, stack):
    return stack.enter_context(labs.static_host(exported))


@pytest.fixture
def local(newcomer, serve):
    return newcomer().visit(serve())


@pytest.fixture
def hosted(newcomer, host, model):
    person = newcomer().visit(f"{host.url}/some/sub%20path/")
    person.choose(model="openai:mock", OPENAI_BASE_URL=model.url)
    return person


@pytest.fixture
def workshop(newcomer, serve):
    person = newcomer().sign_in(serve("--password", "sesame"), "sesame")
    person.page.wait_for_selector("body[data-ready]")
    return person


@pytest.fixture(params=["local", "workshop", "hosted"])
def anyone(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["local", "hosted"])
def person(request):
    """Someone in front of a blank agent."""
    return request.getfixturevalue(request.param)
