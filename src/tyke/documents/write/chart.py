"""Draws a chart as PNG or SVG. Run it in a worker: matplotlib's settings are global."""

import io
import logging
import math
import re
import textwrap
import warnings
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import Any, NamedTuple

from tyke.documents.write.cells import text_width
from tyke.documents.write.series import Chart

WIDTH, HEIGHT, DPI = 9.0, 5.0, 130  # inches
ACROSS = 78  # characters that fit side by side under the axis
UNLIKE = 20  # series whose sizes differ by this factor get a panel each
MOST_PANELS = 4
MOST_VALUES = 60  # that are written at the ends of bars
LOOK: dict[Any, Any] = {
    "text.parse_math": False,  # or $5 to $10 would be a formula
    "date.converter": "concise",
    "svg.fonttype": "none",
    "svg.hashsalt": "tyke",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e3e3e3",
    "legend.frameon": False,
}


class RenderedChart(NamedTuple):
    file: bytes
    png: bytes
    undrawn: str  # the characters that no installed font has


def draw(chart: Chart, ending: str) -> RenderedChart:
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    from matplotlib import style

    from tyke.documents.write.fonts import fonts_for

    labels = [each for each in chart.places if isinstance(each, str)]
    families, undrawn = fonts_for("".join([chart.axis, chart.measure, *chart.series, *labels]))
    look = LOOK | {"font.family": [*families, "sans-serif"]}
    with style.context(["default", look]), warnings.catch_warnings(action="ignore"):
        figure, png, svg = _figure(chart), io.BytesIO(), io.BytesIO()
        figure.savefig(png, format="png", dpi=DPI)
        if ending == ".png":
            return RenderedChart(png.getvalue(), png.getvalue(), undrawn)
        figure.savefig(svg, format="svg", metadata={"Date": None})
        return RenderedChart(svg.getvalue(), png.getvalue(), "")  # its viewer brings the fonts


def _figure(chart: Chart) -> Any:
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    panels, count = _panels(chart), len(chart.places)
    sideways = chart.kind == "bar" and count * (max(map(text_width, chart.places)) + 2) > ACROSS
    height = max(HEIGHT, 2.5 * len(panels))
    if sideways:
        lines = 2 if max(map(text_width, chart.places)) > 40 else 1
        height = min(1.5 + count * max(0.1 + 0.15 * lines, 0.14 * len(panels[0])), 30)
    figure = Figure((WIDTH, max(height, 3)), layout="constrained")
    if sideways:
        grid = figure.subplots(1, len(panels), sharey=True, squeeze=False)
    else:
        grid = figure.subplots(len(panels), sharex=True, squeeze=False)
    palette = colormaps["tab20"]([*range(0, 20, 2), *range(1, 20, 2)])  # the strong ones first
    colours = dict(zip(chart.series, map(tuple, palette), strict=False))
    marks = []
    for axes, names in zip(grid.flat, panels, strict=True):
        if chart.kind == "bar":
            marks += _bars(axes, chart, {name: colours[name] for name in names}, sideways)
        else:
            marks += _lines(axes, chart, {name: colours[name] for name in names})
        values = axes.xaxis if sideways else axes.yaxis
        values.set_major_formatter(lambda value, _: f"{round(value, 12) + 0:,.12g}")
        values.get_major_locator().set_params(nbins=6 // len(panels) if sideways else 6)
        if all(v % 1 == 0 for name in names for v in _known(chart.series[name])):
            values.get_major_locator().set_params(integer=True)
        values.grid(True)
        if chart.measure or len(names) == 1:
            values.set_label_text(_fitted(chart.measure or names[0], 30))
    if not sideways:
        grid.flat[-1].set_xlabel(_fitted(chart.axis, 80))
    if len(panels[0]) > 1:
        figure.legend(
            marks, [_fitted(name, 24) for name in chart.series], loc="outside right center"
        )
    title = " by ".join(filter(None, [chart.measure or ", ".join(chart.series), chart.axis]))
    figure.suptitle("\n".join([_fitted(title, 80), *map(_printable, chart.notes)]))
    return figure


def _panels(chart: Chart) -> list[list[str]]:
    """A count beside a sum would be too small to see."""
    sizes = [max(map(abs, _known(values)), default=0) for values in chart.series.values()]
    if not chart.measure and len(sizes) <= MOST_PANELS and max(sizes) > UNLIKE * min(sizes) > 0:
        return [[name] for name in chart.series]
    return [list(chart.series)]


def _bars(axes: Any, chart: Chart, colours: dict[str, Any], sideways: bool) -> list[Any]:
    count, thickness, marks = len(chart.places), 0.8 / len(colours), []
    for number, (name, colour) in enumerate(colours.items()):
        places = [at - 0.4 + thickness * (number + 0.5) for at in range(count)]
        bar = axes.barh if sideways else axes.bar
        marks.append(bar(places, chart.series[name], thickness, color=colour))
        texts = list(map(_figure_text, chart.series[name]))
        fits = sideways or count * len(colours) * max(map(len, texts)) < ACROSS
        if fits and count * len(colours) <= MOST_VALUES:
            axes.bar_label(marks[-1], texts, padding=2, fontsize=8)
    labels = [_fitted(label, 40) for label in chart.places]
    if sideways:
        axes.set_yticks(range(count), labels)
        axes.set_ylim(count - 0.4, -0.6)
        axes.margins(x=0.18)
    else:
        axes.set_xticks(range(count), labels)
        axes.margins(y=0.1)
    return marks


def _lines(axes: Any, chart: Chart, colours: dict[str, Any]) -> list[Any]:
    look: dict[str, Any] = {"marker": "o" if len(chart.places) <= 60 else "", "markersize": 4}
    if chart.kind == "scatter":
        look |= {"marker": "o", "linestyle": "", "alpha": 0.6}
    marks = []
    for name, colour in colours.items():
        # A value between two gaps has no line, so it needs its dot.
        gaps = {"marker": "o"} if any(map(math.isnan, chart.series[name])) else {}
        marks += axes.plot(chart.places, chart.series[name], color=colour, **look | gaps)
    low, high = axes.get_ylim()
    if 0 < low < high / 2:
        axes.set_ylim(bottom=0)
    if isinstance(chart.places[0], datetime):
        _date_ticks(axes, chart.places)
    else:
        axes.ticklabel_format(axis="x", style="plain", useOffset=False)
    return marks


def _date_ticks(axes: Any, moments: Sequence[datetime]) -> None:
    if not 1 < len(moments) <= 36 or any(each.time() != datetime.min.time() for each in moments):
        return
    length = len("2024-01-31")
    if all(each.day == 1 for each in moments):
        length = len("2024") if all(each.month == 1 for each in moments) else len("2024-01")
    # Left to itself, matplotlib would mark days between months, and months between years.
    least, ticks = (moments[-1] - moments[0]) / 28, [moments[0]]
    for moment in moments:
        if moment - ticks[-1] > least:
            ticks.append(moment)
    axes.set_xticks(ticks, [each.isoformat()[:length] for each in ticks])
    closest = min(later - earlier for earlier, later in pairwise(ticks))
    if closest / (moments[-1] - moments[0]) * ACROSS < length + 1:
        axes.tick_params("x", labelrotation=45, labelrotation_mode="xtick")


def _known(values: Sequence[float]) -> list[float]:
    return [value for value in values if not math.isnan(value)]


def _figure_text(value: float) -> str:
    if math.isnan(value):
        return ""
    if abs(value) < 1:
        return f"{value:.3g}"
    return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:,.2f}".removesuffix(".00")


def _fitted(text: str, room: int) -> str:
    """At most two lines. The middle is dropped, since long names often differ at their ends."""
    text = _printable(text)
    most = max(room * len(text) // max(text_width(text), 1), 4)
    lines = textwrap.wrap(text, most)
    if len(lines) > 2:
        lines = [text[: most - 1] + "…", text[-most:]]
    return "\n".join(lines)


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x20\ufffe\uffff]+", " ", text)  # XML cannot hold these
