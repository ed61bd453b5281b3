"""Reads the refs of git's reftable format, as its technical/reftable.adoc lays it out."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

DELETED, PEELED, SYMBOLIC = 0, 2, 3


def refs(tables: Iterable[bytes]) -> dict[str, str]:
    """Each ref of a stack, oldest table first, with the text that its loose file would hold."""
    found: dict[str, str] = {}
    for table in tables:
        with suppress(IndexError):  # cut short, which git reports
            found.update(_records(table))
    return {name: value for name, value in found.items() if value}


def _records(table: bytes) -> Iterator[tuple[str, str]]:
    at = 24 if table[4] == 1 else 28
    hash_size = 32 if at == 28 and table[24:28] == b"s256" else 20
    start = 0  # the first block's length counts the file's header
    while table[at] == ord("r"):
        end = start + int.from_bytes(table[at + 1 : at + 4])
        restarts = int.from_bytes(table[end - 2 : end])
        at, name = at + 4, b""
        while at < end - 2 - 3 * restarts:
            shared, at = _varint(table, at)
            packed, at = _varint(table, at)
            length, kind = divmod(packed, 8)
            name = name[:shared] + table[at : at + length]
            _, at = _varint(table, at + length)  # the update index
            if kind == DELETED:
                value = ""
            elif kind == SYMBOLIC:
                length, at = _varint(table, at)
                value = "ref: " + table[at : at + length].decode(errors="replace")
                at += length
            else:
                value = table[at : at + hash_size].hex()
                at += 2 * hash_size if kind == PEELED else hash_size
            yield name.decode(errors="replace"), value
        at = max(at, end)
        while table[at] == 0:  # padding
            at += 1
        start = at


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = data[at] & 0x7F
    while data[at] & 0x80:
        at += 1
        value = (value + 1) << 7 | data[at] & 0x7F
    return value, at + 1
