from concurrent.futures import ThreadPoolExecutor

import pytest

from tyke.core.errors import UsageError
from tyke.core.json_store import JsonStore, check_objects


def test_values_come_back_from_a_file_that_only_its_owner_opens(tmp_path):
    store = JsonStore(tmp_path / "new/a.json")
    assert store.read() == {}
    store.write({"old": 1})
    store.write({"a": "é"})
    assert store.read() == {"a": "é"}
    assert store.path.read_text() == '{"version": 1, "values": {"a": "\\u00e9"}}'
    assert store.path.stat().st_mode & 0o777 == 0o600
    assert store.path.parent.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"version": 2}', "newer tyke"),
        *[(text, "damaged") for text in ("", "[]", "7", "{}", '{"version": "1"}', "[" * 500)],
        ('{"version": 1, "values": []}', "damaged"),
        ('{"version": 1, "values": {"a": 3}}', "a must be an object"),
    ],
    ids=lambda value: value[:40],
)
def test_a_newer_or_damaged_file_is_named_and_left_alone(tmp_path, text, cause):
    store = JsonStore(tmp_path / "a.json", check=check_objects)
    store.path.write_text(text)
    for use in (store.read, lambda: store.write({})):
        with pytest.raises(UsageError, match=rf"a\.json.*{cause}"):
            use()
    assert store.path.read_text() == text


def test_writers_at_once_lose_nothing(tmp_path):
    def add(number):
        with JsonStore(tmp_path / "a.json", lock="a.lock").edit() as values:
            values[str(number)] = number

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(12)))
    assert len(JsonStore(tmp_path / "a.json").read()) == 12
