"""fetch_url, scrape_page and download_file, against loopback sites."""

import gzip
import shutil
import ssl
import subprocess
import sys
import threading
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import pytest
from website import Website

from tyke.core.cancel import Cancelled
from tyke.core.errors import ToolError
from tyke.core.events import Answer, Progress
from tyke.extensions.web import tools
from tyke.frontends.lab.xray import TracedTransport
from tyke.models.http import Response
from tyke.tools.base import NetworkPolicy
from tyke.tools.http import request

PROSE = "The heron stood in the shallows all morning, and the fish learnt to go round it. "
ARTICLE = (
    "<html><head><title>Herons</title><script>var tracker = 1</script></head><body>"
    "<nav><a href='/login'>Log in</a></nav><article><h1>Herons</h1>"
    + "".join(f"<p>Part {n}. {PROSE * 3}</p>" for n in range(9))
    + "<p>Café owners should read <a href='more?a=1&amp;b=2'>the sequel</a> as well, "
    "which tells of the winter.</p></article></body></html>"
)


def pdf(text):
    stream = f"BT /F1 12 Tf 10 50 Td ({text}) Tj ET"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 99]/Contents 4 0 R"
        "/Resources<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>",
        f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream",
    ]
    data, table = "%PDF-1.4\n", "xref\n0 5\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(data):010} 00000 n \n"
        data += f"{number} 0 obj\n{body}\nendobj\n"
    return f"{data}{table}trailer<</Size 5/Root 1 0 R>>\nstartxref\n{len(data)}\n%%EOF".encode()


def test_declaring_the_tools_imports_no_web_library():
    code = (
        "import sys, tyke.extensions.web.tools, tyke.extensions.skills.manage; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"urllib3", "ddgs", "trafilatura", "pypdf", "yaml", "ssl"} & set(loaded)


def test_fetch_sends_exactly_what_was_asked(rig, site):
    url = site.page("/a", "made", 201)
    result = rig("fetch_url", url=url + "?q=é", method="put", headers={"X-N": 7}, body={"a": "é"})
    [sent] = site.requests
    assert (sent.method, sent.target, sent.body) == ("PUT", "/a?q=%C3%A9", '{"a": "é"}'.encode())
    assert dict(sent.headers) == {
        "Host": site.host,
        "User-Agent": "tyke",
        "Accept": "*/*",
        "Accept-Encoding": "gzip, deflate",
        "Content-Length": "11",
        "Content-Type": "application/json",
        "X-N": "7",
    }
    assert (result.status, result.text) == ("ok", "HTTP 201 text/plain\n\nmade")


def test_an_error_status_fails_and_keeps_its_body(rig, site):
    result = rig("fetch_url", url=site.url + "/gone")
    assert (result.status, result.text) == ("error", "HTTP 404\n\nno such page")


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ({"headers": {"A": "1\r\nB: 2"}}, "line break"),
        ({"headers": {"A: 1": "2"}}, "cannot name a header"),
        ({"method": "GET /x"}, "not an HTTP method"),
        ({"max_bytes": 0}, "max_bytes must be"),
        ({"max_bytes": 10**9}, "max_bytes must be"),
    ],
)
def test_a_bad_request_is_never_sent(rig, site, args, cause):
    assert cause in rig("fetch_url", url=site.url, **args).text
    assert not site.requests


def test_the_charset_is_obeyed_and_binary_is_named(rig, site):
    url = site.page("/a", "Grüße".encode("latin-1"), kind="text/plain; charset=ISO-8859-1")
    assert rig("fetch_url", url=url).text.endswith("Grüße")
    url = site.page("/b", b"\x89PNG\0\0", kind="image/png")
    assert "not text (image/png)" in rig("fetch_url", url=url).text
    assert "not text (image/png)" in rig("scrape_page", url=url).text


def test_the_cap_counts_bytes_after_decompression(rig, site):
    url = site.page("/a", gzip.compress(b"z" * 20_000_000, 1), Content_Encoding="gzip")
    text = rig("fetch_url", url=url, max_bytes=1000).text
    assert text.count("z") == 1000
    assert "[Cut at 1,000 bytes." in text


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "inward.test"])
def test_loopback_needs_allow_host_in_yolo_too(rig, site, host):
    rig.network = NetworkPolicy()
    site.page("/a", "hello")
    url = f"http://{host}:{site.port}/a"
    assert f"--allow-host {host}" in rig("fetch_url", url=url).text
    assert not site.requests
    rig.network = NetworkPolicy((host,))
    assert rig("fetch_url", url=url).text.endswith("hello")


def test_each_redirect_meets_the_rules_again(rig, site, other):
    rig.network = NetworkPolicy((site.host,))
    for place in (other.url, f"http://inward.test:{other.port}/"):
        url = site.page("/a", status=302, Location=place)
        assert "private address" in rig("fetch_url", url=url).text
    rig.network = NetworkPolicy(("127.0.0.1", "inward.test"), only=("127.0.0.1",))
    assert "allow_hosts" in rig("fetch_url", url=url).text
    assert not other.requests
    url = site.page("/a", status=302, Location="file:///a")
    assert "Only http and https" in rig("fetch_url", url=url).text
    assert "10 redirects" in rig("fetch_url", url=site.page("/a", status=302, Location="/a")).text


@pytest.mark.parametrize(("status", "method", "body"), [(303, "GET", b""), (307, "POST", b"x")])
def test_a_redirect_to_another_server_drops_credentials(rig, site, other, status, method, body):
    url = site.page("/a", status=status, Location=other.page("/b", "there"))
    headers = {"Authorization": "k", "X-Api-Key": "k", "Accept": "text/x"}
    result = rig("fetch_url", url=url, method="POST", headers=headers, body="x")
    [sent] = other.requests
    assert (sent.method, sent.body, sent.headers["Accept"]) == (method, body, "text/x")
    assert "k" not in sent.headers.values()
    assert f"from {other.url}/b" in result.text


def test_cookies_last_for_one_fetch_and_stay_with_their_host(rig, site, other):
    def door(handler):
        known = "b=2" in handler.headers.get("Cookie", "")
        handler.send_response(302)
        for cookie in () if known else ("a=1; Expires=Wed, 01 Jan 2098 00:00:00 GMT", "b=2"):
            handler.send_header("Set-Cookie", cookie)
        handler.send_header("Location", f"http://b.test:{other.port}/in" if known else "/")
        handler.send_header("Content-Length", "0")
        handler.end_headers()

    rig.network, site.routes["/"] = NetworkPolicy(("*.test",)), door
    other.page("/in", "welcome")
    url = f"http://a.test:{site.port}/"
    assert rig("fetch_url", url=url).text.endswith("welcome")
    assert rig("fetch_url", url=url, headers={"cookie": "own=0"}).text.endswith("welcome")
    cookies = [sent.headers.get("Cookie") for sent in site.requests + other.requests]
    assert cookies == [None, "a=1; b=2", "own=0", "own=0; a=1; b=2", None, None]


def test_auto_asks_once_for_each_host_and_a_browser_can_supply_the_transport(rig):
    reached = []

    def open(url, body, headers, **options):
        reached.append(url)
        away = {"location": "https://b.test/"} if url.endswith("/away") else {}
        return nullcontext(Response(302 if away else 200, away, iter([b"hi"])))

    rig.transport = SimpleNamespace(open=open)
    rig.mode, rig.answers = "auto", [Answer("yes"), Answer("no")]
    assert rig("fetch_url", url="a.test").text.endswith("hi")
    assert rig("fetch_url", url="a.test/away").status == "denied"
    assert [q.title for q in rig.questions] == ["Reach a.test", "Follow a redirect to b.test"]
    rig.answers = None
    with pytest.raises(ToolError, match="needs approval"):
        request.fetch_checked(rig.context(), "https://c.test")
    assert reached == ["https://a.test/", "https://a.test/away"]


def test_offline_reaches_loopback_alone(rig, site):
    rig.network = NetworkPolicy(("127.0.0.1", "a.test"), offline=True)
    assert "--offline" in rig("fetch_url", url=f"http://a.test:{site.port}").text
    assert rig("fetch_url", url=site.page("/a", "hi")).status == "ok"


def test_a_failure_names_its_cause(rig, site, dead_port):
    assert "Connection refused" in rig("fetch_url", url=f"http://127.0.0.1:{dead_port}").text
    assert "not known" in rig("fetch_url", url="http://nowhere.invalid").text
    assert "cut short" in rig("fetch_url", url=site.page("/a", "x", Content_Length=9)).text
    assert "damaged" in rig("fetch_url", url=site.page("/a", "xx", Content_Encoding="gzip")).text


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\nX: ", b"HTTP/1.0 200 OK\r\n\r\n"])
def test_a_slow_drip_times_out_and_can_be_cancelled(rig, site, start):
    dripping = threading.Event()

    def drip(handler):
        handler.wfile.write(start)
        dripping.set()
        while not site.closing.wait(0.02):
            handler.wfile.write(b"x")

    site.routes["/"] = drip
    with pytest.raises(ToolError, match="timed out"):
        request.fetch(rig.context(), replace(request.build(site.url), seconds=0.3))
    dripping.clear()
    threading.Thread(target=lambda: dripping.wait() and rig.cancel.cancel(), daemon=True).start()
    with pytest.raises(Cancelled):
        rig("fetch_url", url=site.url)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_https_checks_the_certificate(rig, tmp_path, monkeypatch):
    key, cert = tmp_path / "key", tmp_path / "cert"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=a -addext subjectAltName=DNS:a.test"
    subprocess.run([*make.split(), "-keyout", key, "-out", cert], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cert, key)
    rig.network = NetworkPolicy(("*.test",))
    with Website(tls) as site:
        site.page("/", "safe")
        assert "verify failed" in rig("fetch_url", url=f"a.test:{site.port}").text
        monkeypatch.setenv("SSL_CERT_FILE", str(cert))
        assert rig("fetch_url", url=f"a.test:{site.port}").text.endswith("safe")
        assert "mismatch" in rig("fetch_url", url=f"b.test:{site.port}").text


def test_a_proxy_is_used_but_opens_no_way_inward(rig, site, other, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://me:p%40ss@{site.host}")
    monkeypatch.setenv("HTTPS_PROXY", site.url)
    site.page("http://far.invalid/a", "by proxy")
    assert rig("fetch_url", url="http://far.invalid/a").text.endswith("by proxy")
    assert site.requests[0].headers["Proxy-Authorization"] == "Basic bWU6cEBzcw=="
    assert "Tunnel connection failed: 404" in rig("fetch_url", url="https://far.invalid").text
    assert "private address" in rig("fetch_url", url="http://inward.test/").text
    monkeypatch.setenv("HTTP_PROXY", f"socks5h://{site.host}")
    assert "HTTP_PROXY is not of the form" in rig("fetch_url", url="http://far.invalid/a").text
    assert rig("fetch_url", url=other.page("/a", "direct")).text.endswith("direct")
    assert [sent.method for sent in site.requests] == ["GET", "CONNECT"]


@pytest.mark.parametrize("library", [True, False])
def test_scrape_gives_text_with_absolute_links(rig, site, monkeypatch, library):
    if not library:
        monkeypatch.setitem(sys.modules, "trafilatura", None)
    text = rig("scrape_page", url=site.page("/birds/heron", ARTICLE, kind="text/html")).text
    assert "Herons" in text
    assert f"Café owners should read [the sequel]({site.url}/birds/more?a=1&b=2) as well" in text
    assert "tracker" not in text
    assert ("Log in" in text) != library


def test_scrape_reads_a_small_page_whole_in_its_own_charset(rig, site):
    html = "<meta charset=windows-1252><h1>Menü für März</h1><ul><li><a href=/a>Käse</a><li>Öl</ul>"
    url = site.page("/", html.encode("cp1252"), kind="text/html")
    assert rig("scrape_page", url=url).text == f"Menü für März\n- [Käse]({site.url}/a)\n- Öl"


@pytest.mark.parametrize(
    ("words", "codec", "head", "kind"),
    [
        ("①番の髙橋", "cp932", '<meta charset="Shift_JIS">', "text/html"),
        ("日本語", "euc_jp", "<META HTTP-EQUIV=Content-Type CONTENT='a; charset=x-euc-jp'>", ""),
        ("①日本語", "euc_jis_2004", "", "text/html; charset=euc-jp"),
        ("“€5”", "cp1252", "", "text/html; charset=iso-8859-1"),
        ("喆𠮷", "gb18030", "<meta charset=gb2312>", "text/html"),
        ("똠방", "cp949", "", "text/html; charset=ks_c_5601-1987"),
        ("Да", "koi8-r", "<!-- <meta charset=big5> --><meta charset=koi8-r>", "text/html"),
        ("Да", "cp1251", "<meta charset=koi8-r>", "text/html; charset=windows-1251"),
        ("Да", "cp1251", '<?xml version="1.0" encoding="cp1251"?>', "application/xhtml+xml"),
        ("Grüße", "utf-8-sig", "", "text/html; charset=latin1"),
        ("Grüße", "utf-16", "", "text/html"),
        ("Grüße", "utf-8", "<meta charset=utf-16>", "text/html"),
        ("Grüße", "utf-8", "", "text/html; charset=utf8mb4"),
        ("Grüße", "cp1252", "", "text/html"),
    ],
)
def test_both_tools_decode_a_page_as_a_browser_does(rig, site, words, codec, head, kind):
    url = site.page("/", f"{head}<p>{words}</p>".encode(codec), kind=kind)
    assert rig("fetch_url", url=url).text.endswith(f"<p>{words}</p>")
    assert rig("scrape_page", url=url).text == words


def test_a_page_that_is_cut_inside_a_character_keeps_its_encoding(rig, site):
    url = site.page("/", "Grüße", kind="text/plain")
    assert "Grü\ufffd" in rig("fetch_url", url=url, max_bytes=5).text


def test_scrape_caps_the_text_and_not_the_markup(rig, site):
    url = site.page("/", f"<style>{'a{}' * 99_000}</style><p>one two three", kind="text/html")
    assert rig("scrape_page", url=url, max_bytes=7).text.startswith("one two\n[Cut at 7 bytes.")


def test_a_downloaded_pdf_can_be_read(rig, use, site):
    rig("download_file", url=site.page("/a", pdf("Forty herons")), path="a.PDF")
    assert use("read_file", path="a.PDF").text == "Forty herons"


def test_scrape_reads_a_pdf_whatever_its_type_says(rig, site):
    url = site.page("/a", pdf("Forty herons"), kind="application/octet-stream")
    assert rig("scrape_page", url=url).text == "Forty herons"
    assert "HTTP 404" in rig("scrape_page", url=site.url + "/gone").text
    for data, cause in [(pdf(""), "no text"), (b"%PDF-1.4\n1 0 obj oops", "cannot be read")]:
        assert cause in rig("scrape_page", url=site.page("/b", data)).text


def test_download_saves_the_bytes_and_shows_progress(rig, site, ws):
    data = bytes(range(256)) * 4000
    result = rig("download_file", url=site.page("/a", data), path="new/a.bin")
    assert (ws / "new/a.bin").read_bytes() == data
    assert "new/a.bin" in result.changed
    steps = [event.done for event in rig.events if isinstance(event, Progress)]
    assert len(steps) > 2
    assert (steps[0], steps[-1], steps) == (0, len(data), sorted(steps))


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ({"status": 500}, "HTTP 500"),
        ({"body": "half", "Content_Length": 9}, "cut short"),
        ({"body": "x" * 200}, "over 100 bytes"),
        ({"body": gzip.compress(b"x" * 200), "Content_Encoding": "gzip"}, "over 100 bytes"),
    ],
)
def test_a_failed_download_leaves_the_old_file(rig, site, ws, monkeypatch, reply, cause):
    monkeypatch.setattr(tools, "DOWNLOAD_BYTES", 100)
    (ws / "a").write_text("old")
    assert cause in rig("download_file", url=site.page("/a", **reply), path="a").text
    assert [(path.name, path.read_text()) for path in ws.iterdir()] == [("a", "old")]


def test_download_obeys_the_path_policy(rig, site):
    assert rig("download_file", url=site.url, path="../a").status == "denied"
    rig.mode = "ask"
    assert rig("download_file", url=site.url, path="a").status == "preview"
    assert not site.requests


def test_the_labs_transport_keeps_the_guard_on_addresses(rig, site):
    rig.transport = TracedTransport(None, lambda: pytest.fail("A site was taken for the model."))
    url = site.page("/a", "Hello")
    assert rig("fetch_url", url=url).text.endswith("Hello")
    rig.network = NetworkPolicy()
    with pytest.raises(ToolError, match="local or private"):
        request.fetch(rig.context(), request.build(url))
    assert len(site.requests) == 1
