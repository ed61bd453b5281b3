"""Each ready-made skill: installed, pointed at a loopback site, and held to its exact request."""

import json
import re
from typing import get_args

import pytest

from tyke.extensions import skills
from tyke.extensions.skills import manage

TEXT = 'Tea & <cake> "now"'
FEED = """<?xml version="1.0"?><feed xmlns="http://www.w3.org/2005/Atom"><title>Query</title>
<entry><id>http://arxiv.org/abs/1</id><title>On
  Owls</title><summary> They hoot. </summary></entry></feed>"""
SOURCES = [{"id": 1, "title": "Owls", "url": "https://a.test", "snippet": "long"}]
OUTPUT = [
    {"type": "search_results", "results": SOURCES},
    {"type": "message", "content": [{"type": "output_text", "text": "They hoot.[1]"}]},
]

# id: the arguments, the request line, its body, the service's reply, and the result.
CASES = {
    "web_fetch": (
        {"url": "https://a.test/?a=1#b"},
        "POST /",
        "url=https%3A%2F%2Fa.test%2F%3Fa%3D1%23b",
        "Title: A",
        "Title: A",
    ),
    "perplexity_research": (
        {"query": TEXT},
        "POST /v1/responses",
        {"effort": "fast", "input": TEXT},
        {"output": OUTPUT},
        "They hoot.[1]\n\nSource [1] Owls https://a.test",
    ),
    "ntfy": (
        {"message": TEXT},
        "POST /",
        {"topic": "1:NTFY", "message": TEXT},
        {"id": "x"},
        "The notification was sent.",
    ),
    "discord": (
        {"message": TEXT},
        "POST /hook?thread_id=1&wait=true",
        {"content": TEXT, "allowed_mentions": {"parse": []}},
        {"id": "1"},
        "The message was posted.",
    ),
    "slack": (
        {"message": TEXT},
        "POST /hook?thread_id=1",
        {"text": 'Tea &amp; &lt;cake&gt; "now"'},
        "ok",
        "The message was posted.",
    ),
    "telegram": (
        {"message": TEXT},
        "POST /bot1:TELEGRAM_BOT/sendMessage",
        {"chat_id": "1:TELEGRAM_CHAT", "text": TEXT},
        {"ok": True},
        "The message was sent.",
    ),
    "hacker_news": (
        {},
        "GET /api/v1/search?tags=front_page&hitsPerPage=5",
        "",
        {"hits": [{"title": "Ask", "points": 0}, {"title": "B", "points": 9, "url": "https://b"}]},
        "- Ask (0 points)\n- B (9 points) https://b",
    ),
    "arxiv": (
        {"query": "barn owls"},
        "GET /api/query?search_query=all:barn%20owls&max_results=3",
        "",
        FEED,
        "- On Owls http://arxiv.org/abs/1 They hoot.",
    ),
    "github": (
        {"query": "c++"},
        "GET /search/repositories?q=c%2B%2B&per_page=5",
        "",
        {"items": [{"html_url": "https://g/a", "stargazers_count": 4, "description": "o" * 200}]},
        f"- https://g/a (4 stars) {'o' * 120}…",
    ),
    "coingecko": (
        {"coin": "bitcoin"},
        "GET /api/v3/simple/price?ids=bitcoin&vs_currencies=usd",
        "",
        {"bitcoin": {"usd": 5}},
        '{"bitcoin": {"usd": 5}}',
    ),
    "tavily": (
        {"query": TEXT},
        "POST /search",
        {"query": TEXT, "max_results": 3, "include_answer": True},
        {"answer": "Yes.", "results": [{"title": "T", "url": "https://a", "content": "C"}]},
        "Yes.\n- T https://a C",
    ),
}


def install(rig, site, id):
    assert rig("install_skill", id=id).status == "ok"
    path = rig.home / "skills" / f"{id}.md"
    path.write_text(re.sub(r"url: https://[^/]+", f"url: {site.url}", path.read_text()))
    for name in skills.installed(rig.home)[id].secrets:
        value = f"{site.url}/hook?thread_id=1" if "URL" in name else f"1:{name.rpartition('_')[0]}"
        rig.secrets.set(name, value, (site.host,))


def test_each_file_is_on_offer_and_tested():
    ids = {skill.id for skill in skills.ready_made()}
    assert ids == set(get_args(manage.Ready)) == {*CASES, "weather", "remember"}
    assert [skills.bundled(id).spec.name for id in skills.BUNDLED] == list(skills.BUNDLED)


@pytest.mark.parametrize("id", CASES)
def test_it_sends_what_its_service_documents(rig, site, id):
    args, line, body, reply, text = CASES[id]
    install(rig, site, id)
    site.page(line.split()[1].partition("?")[0], reply)
    assert rig(id, **args).text == text
    [sent] = site.requests
    assert f"{sent.method} {sent.target}" == line
    is_json = sent.headers["Content-Type"] == "application/json"
    assert (json.loads(sent.body) if is_json else sent.body.decode()) == body
    bearer = {"tavily": "Bearer 1:TAVILY_API", "perplexity_research": "Bearer 1:PERPLEXITY_API"}
    assert sent.headers["Authorization"] == bearer.get(id)


def test_weather_looks_the_city_up_first(rig, site):
    install(rig, site, "weather")
    place = {"name": "Tromsø", "country": "Norway", "latitude": 69.6, "longitude": -18.9}
    now = {"temperature_2m": 0, "weather_code": 73, "wind_speed_10m": 9.5}
    days = {"time": ["2030-01-01", "2030-01-02"], "weather_code": [0, 61]}
    days |= {"temperature_2m_min": [-4, 1], "temperature_2m_max": [0, 3]}
    site.page("/v1/search", {"results": [place]})
    site.page("/v1/forecast", {"current": now, "daily": days})
    assert rig("weather", city="Tromsø").text.splitlines() == [
        "Tromsø, Norway now: 0 °C, snow, wind 9.5 km/h",
        "2030-01-01: -4 to 0 °C, clear",
        "2030-01-02: 1 to 3 °C, light rain",
    ]
    assert [sent.target for sent in site.requests] == [
        "/v1/search?name=Troms%C3%B8&count=1",
        "/v1/forecast?latitude=69.6&longitude=-18.9&current=temperature_2m,weather_code,"
        "wind_speed_10m&daily=weather_code,temperature_2m_min,temperature_2m_max"
        "&forecast_days=3&timezone=auto",
    ]
    site.page("/v1/search", {"generationtime_ms": 1})
    assert "Nothing was found" in rig("weather", city="Nowhere").text


def test_a_reply_of_another_shape_is_shown_and_not_guessed_at(rig, site):
    install(rig, site, "github")
    site.page("/search/repositories", "<html>Down")
    assert rig("github", query="a").text == "Nothing found. The reply began: <html>Down"


def test_installing_again_keeps_the_users_edits(rig, site, ws):
    install(rig, site, "github")
    assert "installed already" in rig("install_skill", id="github").text
    assert site.url in (ws / "skills/github.md").read_text()
