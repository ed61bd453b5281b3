"""Connections, TLS and proxies. Every name here is routed to a server of the test's own."""

import select
import shutil
import socket
import ssl
import subprocess
import threading
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

import pytest
from scripted import Server, raw, stall
from scripted.client import Client

from tyke.core.cancel import Cancelled
from tyke.core.errors import ModelError
from tyke.net import connection
from tyke.net.proxy import UnusableProxy, proxy_for


@pytest.fixture
def secure(tmp_path, monkeypatch):
    """A scripted server behind TLS, with a certificate for 127.0.0.1 and model.invalid."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not on PATH")
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
    names = "subjectAltName=IP:127.0.0.1,DNS:model.invalid"
    subprocess.run([*make.split(), "-addext", names], cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))
    with Server(tls=context) as server:
        server.default = "Hi."
        yield server


def test_a_connection_that_the_server_dropped_while_idle_is_reopened_quietly(server):
    server.default = "Hi."
    client = Client(server.url, "chat")
    client.step(tools=())
    server.drop_connections()
    assert (client.say("Again").text, client.notices(), server.connections) == ("Hi.", "", 2)


def test_a_server_that_lingers_after_its_end_marker_is_not_waited_for(server):
    server.script(raw({"choices": [{"delta": {"content": "Hi."}}]}, linger=True))
    assert Client(server.url, "chat").step().text == "Hi."


def test_plain_http_builds_no_tls_context(server, monkeypatch):
    monkeypatch.delattr(ssl, "SSLContext")
    server.script("Hi.")
    assert Client(server.url, "chat").step().text == "Hi."


def test_https_for_a_plain_server_says_what_to_type(server):
    with pytest.raises(ModelError, match=f"without TLS.*start its address with {server.url}"):
        Client(server.url.replace("http:", "https:"), "chat").step()


def test_tls_is_kept_alive_and_can_be_cancelled(secure):
    client = Client(secure.url, "chat")
    secure.script("One.", stall("Half"))
    client.step()
    threading.Thread(target=lambda: secure.stalled.wait(30) and client.cancel.cancel()).start()
    with pytest.raises(Cancelled):
        client.say("Again")
    assert (secure.hung_up.wait(30), secure.connections) == (True, 1)


def test_a_tls_handshake_that_hangs_can_be_cancelled():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = Client(f"https://127.0.0.1:{silent.getsockname()[1]}", "chat")
        heard = []

        def listen():
            with silent.accept()[0] as peer:
                peer.recv(1 << 16)
                client.cancel.cancel()
                peer.settimeout(10)  # less than a connection is given
                heard.append(peer.recv(1))

        (listener := threading.Thread(target=listen)).start()
        with pytest.raises(Cancelled):
            client.step()
        listener.join()
    assert heard == [b""]


def test_an_untrusted_certificate_stops_the_request(secure, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    client = Client(secure.url, "chat")
    with pytest.raises(ModelError, match="SSL_CERT_FILE"):
        client.step()
    assert (secure.requests, client.cancel.waits) == ([], [])


def test_http_goes_through_a_proxy_with_its_credentials(server, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://me:p%40ss@127.0.0.1:{server.port}")
    server.script("Hi.")
    Client("http://model.invalid:8000", "chat").step()
    assert server.paths[-1] == "http://model.invalid:8000/v1/chat/completions"
    headers = server.headers[0]
    assert (headers["host"], headers["proxy-authorization"]) == (
        "model.invalid:8000",
        "Basic bWU6cEBzcw==",
    )


@pytest.mark.parametrize("scheme", ["", "https://"])
def test_https_is_tunnelled_through_a_proxy(secure, monkeypatch, scheme):
    asked = []

    class Tunnel(StreamRequestHandler):
        def handle(self):
            asked.extend(iter(self.rfile.readline, b"\r\n"))
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            with socket.create_connection(("127.0.0.1", secure.port)) as far:
                other = {far: self.request, self.request: far}
                while data := (ready := select.select(other, [], [])[0][0]).recv(1 << 16):
                    other[ready].sendall(data)

    with ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        proxy.daemon_threads = True
        if scheme:
            proxy.socket = secure.socket.context.wrap_socket(proxy.socket, server_side=True)
        threading.Thread(target=proxy.handle_request).start()
        monkeypatch.setenv("https_proxy", f"{scheme}127.0.0.1:{proxy.server_address[1]}")
        assert Client("https://model.invalid", "chat").step().text == "Hi."
    assert asked[0].startswith(b"CONNECT model.invalid:443 ")
    assert secure.headers[0]["host"] == "model.invalid"


def test_a_socks_proxy_matters_only_where_it_is_needed(server, tyke, dead_port, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"socks5h://127.0.0.1:{dead_port}")
    monkeypatch.setenv("NO_PROXY", ".inside.invalid")
    server.script("Hi.")
    assert (tyke("--help").returncode, tyke("bob", "hi").stdout) == (0, "Hi.\n")
    for url in ("https://model.invalid", "http://a.inside.invalid:80", "http://[::1]:1"):
        assert proxy_for(urlsplit(url)) is None
    with pytest.raises(UnusableProxy):
        proxy_for(urlsplit("http://model.invalid"))
    client = Client("http://model.invalid", "chat")
    with pytest.raises(ModelError, match="HTTP_PROXY is not of the form"):
        client.step()
    assert client.cancel.waits == []


@pytest.mark.parametrize(
    ("host", "direct"),
    [
        ("192.0.2.7", True),
        ("192.0.2.7:8080", True),
        ("192.0.3.7", False),
        ("[2001:db8::5]", True),
        ("[2001:db9::5]", False),
        ("a.inside.invalid", True),
        ("outside.invalid", False),
    ],
)
def test_no_proxy_takes_ranges_of_addresses(monkeypatch, host, direct):
    monkeypatch.setenv("HTTP_PROXY", "http://proxy.invalid:1")
    monkeypatch.setenv("NO_PROXY", "inside.invalid, 192.0.2.0/24,2001:db8::/32")
    assert (proxy_for(urlsplit(f"http://{host}/")) is None) == direct


def test_a_name_under_localhost_is_never_looked_up(server, monkeypatch):
    real, asked = socket.getaddrinfo, []
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda h, *a, **k: asked.append(h) or real("127.0.0.1", *a, **k)
    )
    server.script("Hi.")
    assert Client(f"http://model.localhost:{server.port}", "chat").step().text == "Hi."
    assert asked == ["localhost"]


def test_on_macos_truststore_checks_the_certificate(secure, monkeypatch):
    """Here truststore uses this system's store, which reads SSL_CERT_FILE, and not a keychain."""
    import truststore

    with monkeypatch.context() as patch:
        patch.setattr(connection.sys, "platform", "darwin")
        contexts = [connection._tls_context.__wrapped__(None) for _ in range(2)]
    assert isinstance(contexts[0], truststore.SSLContext)
    monkeypatch.setattr(connection, "_tls_context", lambda *_: contexts[0])
    assert Client(secure.url, "chat").step().text == "Hi."
    del contexts[0]
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(ModelError, match="certificate"):
        Client(secure.url, "chat").step()


@pytest.mark.parametrize(
    ("no_proxy", "direct"),
    [
        ("*.b.invalid", True),
        ("x.invalid a.b.invalid", True),
        ("x.invalid,*", True),
        ("a.b.invalid:81", True),
        ("*.c.invalid,ba.b.invalid,a.b.invalid:82", False),
    ],
)
def test_no_proxy_is_read_as_people_write_it(monkeypatch, no_proxy, direct):
    monkeypatch.setenv("HTTP_PROXY", "http://proxy.invalid:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert (proxy_for(urlsplit("http://me:pw@a.b.invalid:81/")) is None) == direct
