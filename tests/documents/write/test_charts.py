import math
from datetime import datetime
from xml.etree.ElementTree import fromstring

import pytest

from tyke.core.errors import ToolError
from tyke.documents.write.chart import draw
from tyke.documents.write.series import chart_of

JAN, FEB = datetime(2024, 1, 1), datetime(2024, 2, 1)


@pytest.mark.parametrize(
    ("rows", "kind", "places", "series"),
    [
        ([("x", 2), (None, 1)], "bar", ["x", "(empty)"], {"b": [2, 1]}),
        ([(2, "x"), (1, "y")], "bar", ["x", "y"], {"a": [2, 1]}),
        ([("2024-02", 2), ("2024-01", 1), (None, 9)], "line", [JAN, FEB], {"b": [1, 2]}),
        ([(2024, 5), (2023, 4)], "line", [JAN.replace(2023), JAN], {"b": [4, 5]}),
        ([(5, 30), (4, 10)], "bar", ["5", "4"], {"b": [30, 10]}),
        ([(1, 3), (1, 4)], "scatter", [1, 1], {"b": [3, 4]}),
        ([(7, 9)], "bar", ["a", "b"], {"": [7, 9]}),
        ([("x", 1900, 3), ("y", 2000, 4)], "bar", ["x", "y"], {"b": [1900, 2000], "c": [3, 4]}),
        (
            [("x", "2024-01", 1), ("x", "2024-02", 2), ("y", "2024-02", 3)],
            "line",
            [JAN, FEB],
            {"x": [1, 2], "y": [math.nan, 3]},
        ),
    ],
)
def test_the_chart_fits_the_data(rows, kind, places, series):
    chart = chart_of("abc", rows)
    assert (chart.kind, chart.places, chart.series) == (kind, places, series)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [([("x", "y")], "numbers"), ([(1,), (2,)], "labels"), ([("x", 1), ("x", 2)], "GROUP BY")],
)
def test_rows_that_make_no_chart_are_refused(rows, cause):
    with pytest.raises(ToolError, match=cause):
        chart_of("ab", rows)


def test_of_many_categories_the_largest_are_drawn_and_the_chart_says_so():
    chart = chart_of("ab", [(f"n{n}", n) for n in range(300)])
    assert chart.places[:2] == ["n299", "n298"]
    assert chart.notes == ("Only the 50 largest of 300 are drawn.",)


def test_labels_stay_text_in_an_svg():
    labels = ["$5 to $10", "<script>", "東京"]
    drawing = draw(chart_of("ab", [(label, 1) for label in labels]), ".svg")
    assert set(labels) <= {each.text for each in fromstring(drawing.file).iterfind(".//{*}text")}


def test_characters_that_no_font_has_are_named():
    assert draw(chart_of("ab", [("é\U000e0fff\U0003134a", 1)]), ".png").undrawn == "\U0003134a"
