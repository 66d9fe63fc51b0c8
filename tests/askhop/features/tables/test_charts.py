"""These tests check which columns a chart takes, and what the model is told of it."""

import warnings
from datetime import date

import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

from askhop.features.tables.chart_data import MAX_POINTS, arrange, format_names
from askhop.features.tables.chart_drawing import draw_chart

MAY, JUNE = date(2026, 5, 1), date(2026, 6, 1)


@pytest.mark.parametrize(
    ("kind", "rows", "series"),
    [
        ("bar", [("Tea", 2), ("Jam", 3)], {"b": [("Tea", 2), ("Jam", 3)]}),
        ("pie", [(2, "Tea"), (3, "Jam")], {"a": [("Tea", 2), ("Jam", 3)]}),
        ("bar", [(2, 3)], {"": [("a", 2), ("b", 3)]}),
        (
            "line",
            [(MAY, "Tea", 2), (MAY, "Jam", 3), (JUNE, "Tea", 4)],
            {"Tea": [(MAY, 2), (JUNE, 4)], "Jam": [(MAY, 3)]},
        ),
        ("scatter", [("Ann", 1, 5), ("Bo", 2, 6)], {"c": [(1, 5), (2, 6)]}),
    ],
)
def test_columns_become_labels_and_series(kind, rows, series):
    assert arrange(kind, list("abc"[: len(rows[0])]), rows).series == series


@pytest.mark.parametrize("kind", ["bar", "line", "scatter", "pie"])
def test_the_bundled_fonts_draw_the_common_scripts(kind):
    rows = [(label, n) for n, label in enumerate(["Café $1 $", "北京", "한국", "Москва", "القاهرة", "Αθήνα"], 1)]
    with warnings.catch_warnings(action="error", category=UserWarning):  # Matplotlib warns of a missing glyph.
        chart = draw_chart(kind, ["城市", "total"], rows, len(rows))
    assert (chart.png[:4], chart.notes) == (b"\x89PNG", ())


@pytest.mark.parametrize(
    ("kind", "rows", "count", "told"),
    [
        ("bar", [("Tea", "Jam")], 1, "columns of numbers"),
        ("bar", [("Tea", 1), ("Tea", 2)], 2, "a repeats"),
        ("pie", [("Tea", 1), ("Jam", -2)], 2, "both signs"),
        ("line", [(MAY, 1)], MAX_POINTS + 1, "Aggregate"),
    ],
)
def test_a_result_of_the_wrong_shape_gets_advice_and_no_picture(kind, rows, count, told):
    chart = draw_chart(kind, ["a", "b"], rows, count)
    assert not chart.png and told in chart.notes[0]


@pytest.mark.parametrize(
    ("names", "shown"),
    [
        (['round(sum("Net cost"), 2)', "sum(t.unit_price)", "count_star()"], ["Net cost", "unit price", "count"]),
        (["Spent (€)", "avg(cost)", "Cost (net)"], ["Spent (€)", "avg(cost)", "Cost (net)"]),
        (["cost", "sum(cost)"], ["cost", "sum(cost)"]),
    ],
)
def test_names_lose_their_sql_but_not_their_meaning(names, shown):
    assert format_names(names) == shown


@pytest.mark.parametrize(
    ("kind", "language", "figures"),
    [
        ("bar", "de", {"12.400,50", "900,00", "10.000"}),
        ("bar", "en", {"12,400.50", "900.00", "10,000"}),
        ("pie", "de", {"Miete: 12.400,50", "Bahn: 900,00"}),
    ],
)
def test_a_chart_is_worded_for_its_reader(monkeypatch, kind, language, figures):
    drawn, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda figure, *a, **k: drawn.append(figure) or save(figure, *a, **k))
    draw_chart(kind, ["payee_name", "sum(Betrag)"], [("Miete", 12400.5), ("Bahn", 900)], 2, language)
    assert {"Betrag · Payee name", *figures} <= {text.get_text() for text in drawn[0].findobj(Text)}
