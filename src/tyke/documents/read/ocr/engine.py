"""Finds and recognises the text in a picture, with the models that come in RapidOCR's wheel."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime
import rapidocr
from rapidocr.ch_ppocr_rec import TextRecInput

from tyke.documents.read.layout.grids import merged
from tyke.documents.read.layout.spans import Drawing, RulingLine, Span, is_figure
from tyke.documents.read.ocr import LONGEST_SIDE

Pixels = Any  # an array of rows of BGR values, or of a mask's
Box = tuple[int, int, int, int]  # left, top, right, bottom
MODELS = {"Det": "PP-OCRv6_det_small.onnx", "Rec": "PP-OCRv6_rec_small.onnx"}
FINDING_SIDE = 1600  # pixels: text is found in a smaller picture than it is read from
SURE = 0.6  # below this score, a reading is a guess
ILLEGIBLE = "[illegible]"
RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")
MOST_STRAYS = 200


def recognise(picture: Any, report: Callable[[], None]) -> Drawing:
    """The result is measured as if the body's text were of 10 points."""
    pixels = np.asarray(picture.convert("RGB"))[:, :, ::-1]
    pixels = _shrunk(pixels, LONGEST_SIDE)[0]
    corners = _find(pixels)
    if not len(corners):
        return Drawing([], 0, 1, recognised=True)
    report()
    pixels, corners = _turned(pixels, corners, _slant(corners))
    if _upside_down(pixels, corners):
        pixels, corners = _turned(pixels, corners, 180)
    height = float(np.median([_sides(each)[1] for each in corners]))
    ink, across, down = _ink_and_rules(pixels, height)
    spans = []
    for each in corners:
        report()
        spans += _rejoined([_spelt(*piece) for piece in _pieces(pixels, ink, each)])
    for crop, span in _strays(pixels, ink, corners, height):
        report()
        text, score = _read([crop])[0]
        if score > 0.9 and text.strip().isdigit():
            spans.append(replace(span, text=text.strip()))
    if all(span.text == ILLEGIBLE for span in spans):
        return Drawing([], 0, 1, recognised=True)
    return _in_points(spans, len(pixels), across, down)


@cache
def _engine() -> Any:
    """Given a model's path, RapidOCR does not look for it on the network."""
    onnxruntime.disable_telemetry_events()
    folder = Path(rapidocr.__file__).parent / "models"
    settings: dict[str, Any] = {f"{part}.model_path": str(folder / n) for part, n in MODELS.items()}
    settings |= {"Global.log_level": "critical", "Global.use_cls": False}
    settings |= {"Det.limit_side_len": 320}  # a smaller picture is enlarged to this
    settings["EngineConfig.onnxruntime.intra_op_num_threads"] = (
        min((os.cpu_count() or 1) // 2, 4) or 1
    )
    return rapidocr.RapidOCR(params=settings)


def _shrunk(pixels: Pixels, side: int) -> tuple[Pixels, float]:
    """With the area of a page that is `side` long, so that a till roll keeps its width."""
    scale = min(side * (0.71 / (pixels.shape[0] * pixels.shape[1])) ** 0.5, 1)
    return cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), scale


def _find(pixels: Pixels) -> Any:
    """The four corners of each stretch of text."""
    small, scale = _shrunk(pixels, FINDING_SIDE)
    rim = 32 + max(small.shape) // 50  # text at the very edge is missed
    framed = cv2.copyMakeBorder(small, rim, rim, rim, rim, cv2.BORDER_CONSTANT, value=_paper(small))
    boxes = _engine()._load_det_model()(framed).boxes
    return () if boxes is None else (np.array(boxes, np.float32) - rim) / scale


def _read(crops: list[Pixels]) -> list[tuple[str, float]]:
    found = _engine()._load_rec_model()(TextRecInput(crops))
    return list(zip(found.txts, found.scores, strict=True))


def _paper(pixels: Pixels) -> list[float]:
    colour: list[float] = np.median(pixels[::8, ::8].reshape(-1, 3), axis=0).tolist()
    return colour


def _sides(corners: Any) -> tuple[float, float]:
    along, down = corners[1] - corners[0], corners[3] - corners[0]
    return float(np.hypot(*along)), float(np.hypot(*down))


def _slant(corners: Any) -> float:
    """The angle of the lines, in degrees, to which the longest count the most."""
    one, other = corners[:, 1] - corners[:, 0], corners[:, 3] - corners[:, 0]
    lengths = np.hypot(*one.T), np.hypot(*other.T)
    along = np.where((lengths[0] * 1.5 >= lengths[1])[:, None], one, other)
    angles = (np.degrees(np.arctan2(along[:, 1], along[:, 0])) + 45) % 180 - 45
    order = np.argsort(angles)
    weights = np.cumsum((np.hypot(*along.T) ** 2)[order])
    return float(angles[order][np.searchsorted(weights, weights[-1] / 2)])


def _turned(pixels: Pixels, corners: Any, degrees: float) -> tuple[Pixels, Any]:
    height, width = pixels.shape[:2]
    matrix = cv2.getRotationMatrix2D((0, 0), degrees, 1)
    frame = np.array([[0, 0], [width, 0], [0, height], [width, height]]) @ matrix[:, :2].T
    matrix[:, 2] = -frame.min(axis=0)
    size = np.ptp(frame, axis=0).round().astype(int).tolist()
    pixels = cv2.warpAffine(pixels, matrix, size, flags=cv2.INTER_CUBIC, borderValue=_paper(pixels))
    moved = corners @ matrix[:, :2].T + matrix[:, 2]
    return pixels, np.array([np.roll(c, -c.sum(axis=1).argmin(), axis=0) for c in moved], "f")


def _crop(pixels: Pixels, corners: Any) -> Pixels:
    width, height = (max(round(side), 1) for side in _sides(corners))
    matrix = cv2.getAffineTransform(
        corners[:3], np.array([[0, 0], [width, 0], [width, height]], "f")
    )
    return cv2.warpAffine(pixels, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)


def _upside_down(pixels: Pixels, corners: Any) -> bool:
    longest = sorted(corners, key=lambda each: -_sides(each)[0])[:4]
    crops = [crop[:, : 8 * len(crop)] for crop in (_crop(pixels, each) for each in longest)]

    def legible(crops: list[Pixels]) -> float:
        return sum(len(text) * score**4 for text, score in _read(crops))

    return legible([crop[::-1, ::-1] for crop in crops]) > 1.1 * legible(crops)


def _ink_and_rules(pixels: Pixels, height: float) -> tuple[Pixels, list[Box], list[Box]]:
    """A mask of the writing, and the long lines that were taken out of it."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
    around = cv2.medianBlur(grey, min(int(height) | 1, 125) * 2 + 1)
    ink = (cv2.absdiff(grey, around) > 35).astype(np.uint8)
    rules: list[list[Box]] = []
    lines = np.zeros_like(ink)
    for shape in ((1, int(3 * height) + 1), (int(1.5 * height) + 1, 1)):
        thick = cv2.dilate(ink, np.ones((3, 1) if shape[0] == 1 else (1, 3), np.uint8))
        found = cv2.morphologyEx(thick, cv2.MORPH_OPEN, np.ones(shape, np.uint8))
        _, labels, stats, _ = cv2.connectedComponentsWithStats(found)
        thin = stats[:, 4] < 0.35 * height * stats[:, 2:4].max(axis=1)
        thin[0] = False  # the paper
        rules.append([(x, y, x + w, y + h) for x, y, w, h, _ in stats[thin].tolist()])
        lines |= thin[labels].astype(np.uint8)
    return ink & (1 - lines), rules[0], rules[1]


def _pieces(pixels: Pixels, ink: Pixels, corners: Any) -> Iterator[tuple[Pixels, Span]]:
    """A stretch of text, cut at its wide gaps, since the finder runs close cells together."""
    crop, mask = _crop(pixels, corners), _crop(ink, corners)
    height = len(mask)
    inked = np.flatnonzero(mask[height // 5 : height - height // 5].any(axis=0))
    if not len(inked):  # faint writing
        inked = np.arange(mask.shape[1])
    cuts = np.flatnonzero(np.diff(inked) > 0.45 * height) + 1
    (x, top), (_, other_top), (_, bottom), (_, other_bottom) = corners.tolist()
    middle = (top + other_top + bottom + other_bottom) / 4
    for start, end in pairwise([0, *cuts.tolist(), len(inked)]):
        left, right = int(inked[start]), int(inked[end - 1]) + 1
        piece = crop[:, max(left - height // 4, 0) : right + height // 4]
        yield piece, Span(ILLEGIBLE, x + left, x + right, middle, height / 1.3)


def _spelt(crop: Pixels, span: Span) -> Span:
    text, score = _read([crop])[0]
    text = re.sub("[⁰¹²³⁴-⁹]+", lambda mark: f"^{mark[0].translate(RAISED)}", text.strip())
    ems = (span.right - span.left) / span.size
    if score < SURE or not text:
        text = ILLEGIBLE if ems > 3 else ""
    elif ems > 3 and len(text.replace(" ", "")) < 0.5 * ems:  # as in a script that it does not know
        text += f" {ILLEGIBLE}"
    return replace(span, text=text)


def _rejoined(pieces: list[Span]) -> list[Span]:
    """Those of one stretch, with words that were only set far apart together again."""
    spans: list[Span] = []
    for piece in (piece for piece in pieces if piece.text):
        last = spans[-1] if spans else None
        if last and not (is_figure(last.text) or is_figure(piece.text)):
            gap = (piece.left - last.right) / piece.size
            if (gap < 2 and piece.text[0].islower()) or (gap < 1 and " " in last.text):
                last.text, last.right = f"{last.text} {piece.text}", piece.right
                continue
        spans.append(piece)
    return spans


def _strays(pixels: Pixels, ink: Pixels, corners: Any, height: float) -> list[tuple[Pixels, Span]]:
    """Marks of a digit's size on a line of text. The finder misses a digit that stands alone."""
    rest = cv2.fillPoly(ink.copy(), list(corners.astype(np.int32)), [0])
    levels, rim = corners[:, :, 1].mean(axis=1), int(height / 4)
    found = []
    for x, y, w, h, _ in cv2.connectedComponentsWithStats(rest)[2][1:].tolist():
        level = float(levels[np.abs(levels - y - h / 2).argmin()])
        if 0.35 * height < h < 0.9 * height and w < h and abs(level - y - h / 2) < rim:
            crop = pixels[max(y - rim, 0) : y + h + rim, max(x - rim, 0) : x + w + rim]
            found.append((crop, Span("", x, x + w, level, height / 1.3)))
    return found[:MOST_STRAYS]


def _in_points(spans: list[Span], height: int, across: list[Box], down: list[Box]) -> Drawing:
    sizes = np.array([span.size for span in spans])
    body = float(np.median(np.repeat(sizes, [len(span.text) for span in spans])))
    scale = 10 / body
    for span in spans:
        # A box's height depends on the letters in it, so only a large difference tells.
        size = round(span.size * scale) if span.size > 1.45 * body else 10
        span.left, span.right = span.left * scale, span.right * scale
        span.y, span.size = span.y * scale + 0.3 * size, size

    def rules(boxes: list[Box]) -> list[RulingLine]:
        return merged([(t + b) / 2 * scale, x * scale, r * scale] for x, t, r, b in boxes)

    upright = rules([(top, left, bottom, right) for left, top, right, bottom in down])
    return Drawing(spans, 0, height * scale, rules(across), upright, recognised=True)
