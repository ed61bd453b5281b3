import pytest

from tyke.models.address import base_url


@pytest.mark.parametrize(
    "url",
    [
        "https://api.example.com:8443",
        "https://8.8.8.8:8000",
        "http://gpu:8000",
        "http://192.168.1.5:8000",
        "http://host.docker.internal:8000",
        "http://app.localhost:8000",
    ],
)
def test_no_key_crosses_the_internet_in_the_clear_for_want_of_a_scheme(url):
    assert base_url(url.partition("://")[2], "the address") == url
