"""search_web, with both of its services played by a loopback site."""

import sys
from urllib.parse import parse_qs, urlsplit

import pytest
from ddgs.engines.duckduckgo import Duckduckgo

from tyke.extensions.web import websearch
from tyke.tools.base import NetworkPolicy

HIT = """<div class="links_main result__body">
<h2><a rel="nofollow" class="result__a" href="https://{0}.test/?a=1&amp;b=2">Owls &amp; {0}</a></h2>
<a class="result__snippet" href="https://{0}.test/?a=1&amp;b=2">All <b>about</b> {0}</a></div>"""


@pytest.fixture(autouse=True)
def duckduckgo(site, monkeypatch):
    monkeypatch.delenv("DDGS_PROXY", raising=False)
    monkeypatch.setattr(Duckduckgo, "search_url", site.url + "/html/")
    monkeypatch.setattr(websearch, "DUCKDUCKGO", site.url + "/html/")


@pytest.fixture(params=["ddgs", "plain"])
def client(request, monkeypatch):
    if request.param == "plain":
        monkeypatch.setitem(sys.modules, "ddgs", None)


def test_duckduckgo_alone_gets_the_query(rig, site, client):
    site.page("/html/", f"<body>{HIT.format('a')}{HIT.format('b')}</body>", kind="text/html")
    result = rig("search_web", query="owls & more", max_results=1)
    assert result.text == "1. Owls & a\n   https://a.test/?a=1&b=2\n   All about a"
    [sent] = site.requests
    form = sent.body.decode() or urlsplit(sent.target).query  # ddgs picks POST or GET
    assert parse_qs(form)["q"] == ["owls & more"]


def test_a_result_behind_a_redirect_gives_its_own_address(rig, site, client):
    direct = "https://a.test/?a=1&amp;b=2"
    redirect = "//duckduckgo.com/l/?uddg=https%3A%2F%2Fa.test%2F%3Fa%3D1%26b%3D2&amp;rut=0"
    page = HIT.format("a").replace(direct, redirect)
    site.page("/html/", f"<body>{page}</body>", kind="text/html")
    assert rig("search_web", query="owls").text.splitlines()[1] == "   https://a.test/?a=1&b=2"


@pytest.mark.parametrize("status", [200, 202, 500])
def test_a_refusal_is_never_passed_off_as_an_empty_result(rig, site, client, status):
    site.page("/html/", "<p>Are you a robot?</p>", status)
    result = rig("search_web", query="owls")
    assert result.status == "error"
    assert "The search failed" in result.text


@pytest.mark.parametrize(
    ("network", "cause"),
    [(NetworkPolicy(offline=True), "--offline"), (NetworkPolicy(only=("a.test",)), "allow_hosts")],
)
def test_the_host_rules_cover_search(rig, site, monkeypatch, network, cause):
    monkeypatch.setattr(websearch, "DUCKDUCKGO", "https://duck.test/html/")
    rig.network = network
    assert cause in rig("search_web", query="owls").text
    assert not site.requests


@pytest.mark.parametrize("form", ["http://{}", "{}/", "http://me:pw@{}/search"])
def test_the_users_searxng_may_be_private(rig, site, form):
    rig.network, rig.settings["SEARXNG_URL"] = NetworkPolicy(), form.format(site.host)
    site.page("/search", {"results": [{"title": "Owl", "url": "https://a.test", "content": "Hoo"}]})
    assert rig("search_web", query="a&b").text == "1. Owl\n   https://a.test\n   Hoo"
    [sent] = site.requests
    assert sent.target == "/search?q=a%26b&format=json"
    assert sent.headers["Authorization"] == ("Basic bWU6cHc=" if "@" in form else None)
    assert "private address" in rig("fetch_url", url=site.url).text
    rig.mode = "ask"
    assert rig("search_web", query="a").status == "preview"


@pytest.mark.parametrize(
    ("body", "status", "said"),
    [
        ("", 403, "search.formats"),
        ("<html>", 200, "did not answer as SearXNG"),
        ({"results": [], "unresponsive_engines": [["bing", "timeout"]]}, 200, "search failed"),
        ({"results": []}, 200, "No results"),
    ],
)
def test_searxng_failures_are_told_apart(rig, site, body, status, said):
    rig.settings["SEARXNG_URL"] = site.url
    site.page("/search", body, status)
    assert said in rig("search_web", query="owls").text
