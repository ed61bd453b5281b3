"""Calls a PDFium function for many items, with no Python code running in between.

PDFium tells of one character at a time, and a loop over a page's would take several times as long
as parsing the page does.
"""

import ctypes
from collections import deque
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
BATCH = 4096
ROW = 24  # bytes: room for the largest result, a matrix of six floats


def unchecked(function: Any, result: Any = None) -> Any:
    """`function`, without checks of its arguments and without letting go of the GIL."""
    return _function(ctypes.c_void_p.from_buffer(function).value, result)


@cache
def _function(address: int, result: Any) -> Any:
    bare = ctypes.PYFUNCTYPE(result)(address)
    bare.argtypes = None  # type: ignore[assignment]
    return bare


def pointer(handle: Any) -> Any:
    """A handle in the form that ctypes passes fastest."""
    return ctypes.byref(handle.contents)


def returned(function: Any, result: Any, owner: Any, indexes: Iterable[int]) -> list[Any]:
    """What `function(owner, index)` returns for each index."""
    return list(map(unchecked(function, result), repeat(pointer(owner)), indexes))


def written(
    function: Any, items: Sequence[Any], width: int, kind: Any, outputs: int, owner: Any = None
) -> Floats:
    """The `width` numbers that `function([owner,] item, *outputs)` writes, a column to an item."""
    step = np.dtype(kind).itemsize
    targets = [_pointers(number * step) for number in range(outputs)]
    owners = [repeat(pointer(owner))] if owner else []
    table = np.frombuffer(_buffer(), kind).reshape(BATCH, -1)
    found = np.empty((width, len(items)))
    for start in range(0, len(items), BATCH):
        batch = items[start : start + BATCH]
        table[: len(batch)] = 0  # a call that fails writes nothing
        deque(map(unchecked(function), *owners, batch, *targets), 0)
        found[:, start : start + BATCH] = table[: len(batch), :width].T
    return found


@cache
def _buffer() -> Any:
    return ctypes.create_string_buffer(BATCH * ROW)


@cache
def _pointers(offset: int) -> list[Any]:
    return [ctypes.byref(_buffer(), row * ROW + offset) for row in range(BATCH)]
