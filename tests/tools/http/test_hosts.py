"""The address rules, as pure functions: nothing here opens a socket."""

import pytest

from tyke.core.errors import ToolError
from tyke.tools.base import NetworkPolicy
from tyke.tools.http import hosts

CLOSED = (
    "127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 "
    "::1 :: fe80::1 fd00::1 fec0::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: ::a00:1"
).split()


@pytest.mark.parametrize("address", CLOSED)
def test_a_name_that_resolves_inward_needs_allow_host(address):
    with pytest.raises(ToolError, match=r"--allow-host a\.test"):
        hosts.vet(NetworkPolicy(), "https://a.test/", address)
    hosts.vet(NetworkPolicy(("a.test",)), "https://a.test/", address)


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:4700::1", "64:ff9b::5db8:d822"])
def test_a_public_address_passes_unless_offline(address):
    hosts.vet(NetworkPolicy(), "https://a.test/", address)
    with pytest.raises(ToolError, match="offline"):
        hosts.vet(NetworkPolicy(("a.test",), offline=True), "https://a.test/", address)


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        (" Example.test/a b?q=é#top\n", "https://example.test/a%20b?q=%C3%A9"),
        ("HTTP://a.test.:80", "http://a.test/"),
        ("localhost:8080/x", "https://localhost:8080/x"),
        ("https://bücher.test/%20", "https://xn--bcher-kva.test/%20"),
        ("http://[::1]:81/", "http://[::1]:81/"),
    ],
)
def test_urls_are_taken_as_people_type_them(typed, clean):
    assert hosts.clean_url(typed) == clean


@pytest.mark.parametrize(
    "url",
    ["", "file:///a", "ftp://a.test", "http://", "http://a b/", "http://a:99999", "http://u:p@a"],
)
def test_what_is_no_web_url_is_refused(url):
    with pytest.raises(ToolError):
        hosts.clean_url(url)


@pytest.mark.parametrize(
    ("entry", "url", "covers"),
    [
        ("A.test", "https://a.test:8/", True),
        ("a.test", "https://ba.test/", False),
        ("a.test", "https://b.a.test/", False),
        ("*.a.test", "https://b.a.test/", True),
        ("*.a.test", "https://ba.test/", False),
        ("a.test:443", "https://a.test/", True),
        ("a.test:81", "https://a.test/", False),
        ("http://a.test:81/x", "http://a.test:81/", True),
        ("::1", "http://[::1]:81/", True),
        ("[::1]:81", "http://[::1]:81/", True),
        ("", "https://a.test/", False),
    ],
)
def test_what_a_listed_host_covers(entry, url, covers):
    assert (hosts.listed(url, [entry]) is not None) == covers
