"""These tests check how CSV files and workbooks are read into typed tables."""

import io
import random
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askhop.core.translator import Failure, Translator
from askhop.features.tables.query import run_query
from askhop.features.tables.table_reading import MAX_COLUMNS, read_csv, read_workbook
from askhop.features.tables.table_records import TableNote, describe_table, summarize_tables, unpack_columns, warn_of

FILES = Path(__file__).parents[1] / "files"


def columns(table):
    cells = (line.split("\t") if table.info.row_count else [] for line in unpack_columns(table.data))
    return {column.name: values for column, values in zip(table.info.columns, cells, strict=True)}


def only(text):
    [table] = read_csv("a.csv", text).tables
    return table


def notes(table):
    return [note.key for note in table.info.notes]


def column(*cells):
    """Return the type, values and notes of a column of these cells."""
    table = only("item\tx\n" + "".join(f"i{n}\t{cell}\n" for n, cell in enumerate(cells)))
    return table.info.columns[1].type.partition("(")[0], columns(table)["x"], notes(table)


@pytest.mark.parametrize(
    "text",
    [
        'item,cost\nRent,"1,250.50"\nTea,-3.20\n',
        "item;cost\r\nRent;1.250,50\r\n;\r\nTea;-3,20\r\n;\r\n",
        "item\tcost\rRent\t1\u00a0250,50 €\rTea\t−3,20 €",
        "item | cost\nRent | $1,250.50\nTea | ($3.20)",
        "item:cost\nRent:CHF 1'250.50\nTea:CHF 3.20-",
        "\ufeffsep=#\nitem#cost\nRent#１２５０．５０\nTea#-3.20",
        "```csv\nitem,cost,\nRent,1.25050e3,\nTea,-3.20,\n```",
        "Costs for May\n\nitem,cost\nRent,1250.50\n\nTea,-3.20\nTotal,1247.30",
        "Account:,Savings\nExported:,2026-03-31\nitem,cost\nRent,1250.50\nTea,-3.20",
        "Account,Savings\nExported,2026-03-31\n\nitem,cost\nRent,1250.50\nTea,-3.20",
        "item,cost\n,EUR\nRent,1250.50\nitem,cost\nTea,-3.20",
        ",,\n,item,cost\n,Rent,1250.50\n,Tea,-3.20\n,,1247.30",
        "item,cost\nTotal,1247.30\nRent,1250.50\nTea,-3.20",
        "item,cost\nRent,1250.50\nHome total,1250.50\nTea,-3.20\nFood total,-3.20\n合计,1247.30",
    ],
)
def test_a_file_gives_the_same_rows_however_it_was_saved(text):
    assert columns(only(text)) == {"item": ["Rent", "Tea"], "cost": ["1250.50", "-3.20"]}


@pytest.mark.parametrize(
    ("cells", "kind", "values", "noted"),
    [
        (["1", "2", "2.6"], "DECIMAL", ["1", "2", "2.6"], []),
        (["1.234", "12,5"], "DECIMAL", ["1234", "12.5"], []),
        (["1,23,456", "7"], "BIGINT", ["123456", "7"], []),
        (["1.234", "7"], "DECIMAL", ["1.234", "7"], ["guessed_number"]),
        (["0.125", "1.250"], "DECIMAL", ["0.125", "1.250"], []),
        (["25%", "7.5 %", "n/a"], "DECIMAL", ["25", "7.5", ""], []),
        (["5 kg", "7 kg"], "BIGINT", ["5", "7"], []),
        (["$5", "€7"], "BIGINT", ["5", "7"], ["mixed_units"]),
        (["5", "#REF!"], "BIGINT", ["5", ""], ["unread_cells"]),
        (["$5", "7"], "BIGINT", ["5", "7"], []),
        (["4", "—", "5 €", "7 €"], "BIGINT", ["4", "", "5", "7"], []),
        (["5 €", "— €", "€ –", "7 €"], "BIGINT", ["5", "", "", "7"], []),
        (["4", "5", "7 €"], "BIGINT", ["4", "5", "7"], ["mixed_units"]),
        (["5 kr.", "7 kr"], "BIGINT", ["5", "7"], []),
        (["3504.", "980."], "BIGINT", ["3504", "980"], []),
        (["650:-", "1 200:-"], "BIGINT", ["650", "1200"], []),
        (["11,400 kr", "650 kr"], "BIGINT", ["11400", "650"], []),
        (["$3.459", "$120"], "DECIMAL", ["3.459", "120"], ["guessed_number"]),
        (["1.799 €", "2 €"], "DECIMAL", ["1.799", "2"], ["guessed_number"]),
        (["11.400 KWD", "650 KWD"], "DECIMAL", ["11.400", "650"], ["guessed_number"]),
        (["11.400 kg", "650 kg"], "DECIMAL", ["11.400", "650"], ["guessed_number"]),
        (["100 CR", "40"], "BIGINT", ["100", "40"], ["mixed_units"]),
        (["100 Cr", "40 Dr"], "BIGINT", ["100", "40"], ["mixed_units"]),
        (["12,50 S", "3,00 H"], "DECIMAL", ["12.50", "3.00"], ["mixed_units"]),
        (["25%", "0.5"], "DECIMAL", ["25", "0.5"], ["mixed_units"]),
        (["▲120", "30"], "BIGINT", ["-120", "30"], []),
        (["+1 200 000", "-300"], "BIGINT", ["1200000", "-300"], []),
        (["26/01/15", "26/01/16"], "DATE", ["2026-01-15", "2026-01-16"], ["guessed_date"]),
        (["15/01/26", "16/01/26"], "DATE", ["2026-01-15", "2026-01-16"], []),
        (["46083", "2026-03-04"], "DATE", ["2026-03-02", "2026-03-04"], ["day_numbers"]),
        (["5", "about 6", "7"], "BIGINT", ["5", "", "7"], ["unread_cells"]),
        (["5", "10⁵", "1½", "7"], "BIGINT", ["5", "", "", "7"], ["unread_cells"]),
        (["01067", "10115"], "VARCHAR", ["01067", "10115"], []),
        (["12B", "14C"], "VARCHAR", ["12B", "14C"], []),
        (["Food", "food"], "VARCHAR", ["Food", "food"], ["spellings"]),
        (["01/02/2026", "13/02/2026"], "DATE", ["2026-02-01", "2026-02-13"], []),
        (["1/2/26", "2/13/26"], "DATE", ["2026-01-02", "2026-02-13"], []),
        (["01/02/2026", "03/02/2026"], "DATE", ["2026-01-02", "2026-03-02"], ["guessed_date"]),
        (["01.02.2026", "3. März 2026"], "DATE", ["2026-02-01", "2026-03-03"], []),
        (["Feb 1st, 2026", "2026年3月3日", "4-Mar-26"], "DATE", ["2026-02-01", "2026-03-03", "2026-03-04"], []),
        (["2026-02-01T09:30:00Z", "2026-02-02"], "TIMESTAMP", ["2026-02-01 09:30:00", "2026-02-02"], []),
        (["9:30 PM", "12:05 am"], "TIME", ["21:30:00", "00:05:00"], []),
        (["30:15:00", "1:00:00"], "INTERVAL", ["30:15:00", "01:00:00"], []),
        (["7:30", "12:10"], "INTERVAL", ["07:30:00", "12:10:00"], ["guessed_duration"]),
        (["9:13.33", "72:02,1", "10:05"], "INTERVAL", ["00:09:13.33", "01:12:02.1", "00:10:05.0"], []),
        (["59:10", "1:02:03"], "INTERVAL", ["00:59:10.0", "01:02:03"], []),
        (["1h 20m", "45m", "2H 5M", "1h30"], "INTERVAL", ["1:20:00", "0:45:00", "2:05:00", "1:30:00"], []),
        (["1 day, 2 hrs", "3 mins 5 secs", "0:30"], "INTERVAL", ["26:00:00", "0:03:05", "00:30:00"], []),
        (["1,5 h", "45 min"], "INTERVAL", ["1:30:00", "0:45:00"], []),
        (["1 Std. 20 Min.", "2 ч 5 мин", "3小时10分钟"], "INTERVAL", ["1:20:00", "2:05:00", "3:10:00"], []),
        (["45 min", "30 min"], "BIGINT", ["45", "30"], []),
        (["5m", "12m"], "BIGINT", ["5", "12"], []),
        (["12D", "14H"], "VARCHAR", ["12D", "14H"], []),
        (["3d", "2m"], "VARCHAR", ["3d", "2m"], []),
        (["1y 2m", "2m 3d"], "VARCHAR", ["1y 2m", "2m 3d"], ["unknown_units"]),
        (["5 ft 11 in", "6 ft 1 in"], "VARCHAR", ["5 ft 11 in", "6 ft 1 in"], ["unknown_units"]),
        (["Montag, den 2. März 2026", "Di., 03.03.2026"], "DATE", ["2026-03-02", "2026-03-03"], []),
        (["lundi 2 mars 2026", "mar. 3 mars 2026"], "DATE", ["2026-03-02", "2026-03-03"], []),
        (["segunda-feira, 2 de março de 2026", "Thứ Hai, 16/03/2026"], "DATE", ["2026-03-02", "2026-03-16"], []),
        (["2026年3月2日(月)", "2026年3月3日 星期二", "2026/3/4 (수)"], "DATE", [f"2026-03-0{n}" for n in "234"], []),
        (
            ["Tues Mar 3, 2026", "Monday, March 2, 2026", "Wed 3/4/2026"],
            "DATE",
            [f"2026-03-0{n}" for n in "324"],
            ["guessed_date"],
        ),
        (["пн, 2 марта 2026 г., 9:30", "вт 03.03.2026"], "TIMESTAMP", ["2026-03-02 09:30:00", "2026-03-03"], []),
        (["until 2 May 2026", "3 May 2026 maybe"], "VARCHAR", ["until 2 May 2026", "3 May 2026 maybe"], []),
        (["470*", "561 [1]", "12 (a)", "8"], "BIGINT", ["470", "561", "12", "8"], ["marked_cells"]),
        (["12", "(7)", "9 (2)", "3"], "BIGINT", ["12", "", "", "3"], ["unread_cells"]),
        (["12", "(7)", "3"], "BIGINT", ["12", "", "3"], ["unread_cells"]),
        (["1200", "(7)"], "BIGINT", ["1200", "-7"], ["guessed_value"]),
        (["12.50", "(7)"], "DECIMAL", ["12.50", "-7"], []),
        (["5 zł", "7 zł"], "BIGINT", ["5", "7"], []),
        (["RM 5.50", "GHS 7.25"], "DECIMAL", ["5.50", "7.25"], ["mixed_units"]),
        (["07.00", "21.54"], "VARCHAR", ["07.00", "21.54"], []),
        (["Q1", "Q2", "A 7"], "VARCHAR", ["Q1", "Q2", "A 7"], []),
        (['="00120"', '"=""00121"""'], "VARCHAR", ["00120", "00121"], []),
        (['="1,345.05"', '="2"'], "DECIMAL", ["1345.05", "2"], []),
        (["14/03/55", "25/07/90", "30/05/08"], "DATE", ["1955-03-14", "1990-07-25", "2008-05-30"], ["guessed_value"]),
        (["3 Nov", "17 Nov"], "VARCHAR", ["3 Nov", "17 Nov"], []),
        (["3 maj", "17 maj"], "VARCHAR", ["3 maj", "17 maj"], []),
        (["Nov-03", "Nov-09", "Dec-03"], "VARCHAR", ["Nov-03", "Nov-09", "Dec-03"], []),
        (["Dec-25", "Jan-26", "Feb-26"], "DATE", ["2025-12-01", "2026-01-01", "2026-02-01"], ["guessed_value"]),
        (["déc. 2025", "janvier 2026"], "DATE", ["2025-12-01", "2026-01-01"], []),
        (["3 listopada 2026", "4 grudnia 2026"], "DATE", ["2026-11-03", "2026-12-04"], []),
        (["3. listopada 2026", "4. siječnja 2026"], "DATE", ["2026-10-03", "2026-01-04"], []),
        (["3 Şubat 2026", "4 EYLÜL 2026"], "DATE", ["2026-02-03", "2026-09-04"], []),
        (["3 Μαΐου 2026", "4 травня 2026 р."], "DATE", ["2026-05-03", "2026-05-04"], []),
    ],
)
def test_a_column_is_typed_from_all_its_cells_and_a_guess_is_named(cells, kind, values, noted):
    assert column(*cells) == (kind, values, noted)


@pytest.mark.parametrize(
    ("text", "expected", "noted"),
    [
        (
            "Product,36,38\nShirt,4,0\nCoat,1,",
            {"Product": ["Shirt", "Coat"], "36": ["4", "1"], "38": ["0", ""]},
            ["guessed_header"],
        ),
        ("Sales;;\nMade;2024-05-01\n\nland;2024;2023\nPeru;1;2", {"land": ["Peru"], "2024": ["1"], "2023": ["2"]}, []),
        ("Tea,1.5\nJam,2", {"column1": ["Tea", "Jam"], "column2": ["1.5", "2"]}, ["no_header"]),
        ("cost\n12,50\n3,20\n", {"cost": ["12.50", "3.20"]}, []),
        ("start\n09:30:00\n10:00:00", {"start": ["09:30:00", "10:00:00"]}, []),
        ("name\nHolt, Maren\nAnn Lee", {"name": ["Holt, Maren", "Ann Lee"]}, []),
        (
            "name,town\nAnn,Oslo\n\nBo,Rome\nCy,Bern",
            {"name": ["Ann", "Bo", "Cy"], "town": ["Oslo", "Rome", "Bern"]},
            [],
        ),
        ("name,score\n,-\nAnn,12\nBo,70", {"name": ["Ann", "Bo"], "score": ["12", "70"]}, []),
        (
            "item,cost,,name,hours\nTea,2,,Ann,8",
            {"item": ["Tea"], "cost": ["2"], "name": ["Ann"], "hours": ["8"]},
            ["side_by_side"],
        ),
        (
            "item,cost,,year,sales\nTea,2,,2025,8\nJam,3",
            {"item": ["Tea", "Jam"], "cost": ["2", "3"], "year": ["2025", ""], "sales": ["8", ""]},
            ["side_by_side"],
        ),
        ("job,time\nA,1h 20m\nB,45m\nTotal,2h 5m", {"job": ["A", "B"], "time": ["1:20:00", "0:45:00"]}, ["totals"]),
        ("job,time\nA,07:30\nB,08:15\nTotal,15:45", {"job": ["A", "B"], "time": ["07:30:00", "08:15:00"]}, ["totals"]),
        ("item,cost", {"item": [], "cost": []}, []),
        ('a;b\n"x\ny";1\n"z;2\n"w";3', {"a": ["x y", "z", "w"], "b": ["1", "2", "3"]}, []),
        ("a,A\nx,1,5", {"a": ["x"], "A_2": ["1"], "column3": ["5"]}, ["wide_rows"]),
        (
            ",Q1,,Q2,\nitem,net,tax,net,tax\nTea,1,2,3,4",
            {"item": ["Tea"], "Q1 net": ["1"], "Q1 tax": ["2"], "Q2 net": ["3"], "Q2 tax": ["4"]},
            [],
        ),
        (
            "item,kg\nTea,unknown\nJam,2\nOil,3",
            {"item": ["Tea", "Jam", "Oil"], "kg": ["", "2", "3"], "kg_text": ["unknown", "2", "3"]},
            ["unread_cells"],
        ),
        ("Date,n\n46083,1\n46086,2", {"Date": ["2026-03-02", "2026-03-05"], "n": ["1", "2"]}, ["day_numbers"]),
        ("orderDate,n\n46083.5,1", {"orderDate": ["2026-03-02 12:00:00"], "n": ["1"]}, ["day_numbers"]),
        ("Datum,year_to_date\n20260115,46083", {"Datum": ["2026-01-15"], "year_to_date": ["46083"]}, []),
        ("paid,due\n01/02/2026,13/02/2026", {"paid": ["2026-02-01"], "due": ["2026-02-13"]}, []),
        ("paid,cost\n01/02/2026,£5", {"paid": ["2026-02-01"], "cost": ["5"]}, ["guessed_date"]),
        (
            "shop,cost\nAldi,5\nLidl,6\nTotal,12",
            {"shop": ["Aldi", "Lidl", "Total"], "cost": ["5", "6", "12"]},
            ["group_totals"],
        ),
        (
            "shop,cost\nAldi,5\nTotal,40\nLidl,6",
            {"shop": ["Aldi", "Total", "Lidl"], "cost": ["5", "40", "6"]},
            ["group_totals"],
        ),
        (
            "day,shop,cost\n2026-01-02,Aldi,5\n2026-01-03,Total,5\n2026-01-04,Lidl,6",
            {"day": ["2026-01-02", "2026-01-03", "2026-01-04"], "shop": ["Aldi", "Total", "Lidl"], "cost": list("556")},
            ["group_totals"],
        ),
        (
            "day,cost\nJanuary\n2026-01-02,5\n2026-01-03,6\nMade by a bank",
            {"day": ["2026-01-02", "2026-01-03"], "cost": ["5", "6"]},
            ["remarks"],
        ),
    ],
)
def test_the_header_is_told_from_titles_data_and_totals(text, expected, noted):
    table = only(text)
    assert (columns(table), notes(table)) == (expected, noted)


DAYS = "day,item,cost/2026-01-01,a,3/2026-01-02,b,4/{}/2026-02-01,c,5/2026-02-02,d,8/{}"


@pytest.mark.parametrize(
    "text",
    [
        DAYS.format(",,7", ",,13/,,20"),
        DAYS.format("2026-01-31,Total January,7", "2026-02-28,Total,13"),
        DAYS.format("2026-01 Total,,7", "2026-02 Total,,13"),
        DAYS.format("", "2026-02-28,Endsaldo,520").replace("cost/", "cost/2026-01-01,Anfangssaldo,500/"),
        "kind,item,cost/Food,a,3/Food,b,4/Food,Subtotal,7/Home,c,5/Home,d,8/Home,Subtotal,13",
        "item,cost/a,3/b,4/c,5/d,8/Total spent,20.01",
        "item,cost/a,7/b,13/Σύνολο,20",
        "item,cost/a,1/b,2/c,3/Subtotal,6/d,5/e,9/Subtotal,14",
        "item,cost/a,2/b,3/c,9/d,6/Total,20/Average,5",
    ],
)
def test_subtotals_and_balances_are_not_added_to_the_rows(text):
    table = only(text.replace("/", "\n"))
    assert (sum(map(int, columns(table)["cost"])), notes(table)) == (20, ["totals"])


@pytest.mark.parametrize(
    "text",
    [
        "item,cost/a,3/b,4/Food total,9/c,3",
        "item,cost/a,3/b,4/,9/c,3",
        "land,sex,people/Peru,Men,3/Peru,Women,4/Peru,Total,9",
        DAYS.format("", "Available,,311"),
        "item,cost/a,10/b,15/c,20/Alles,45",
        "land,year,n/Nord,2024,7411/Nord,2025,7719/a,2024,3209/a,2025,3301/b,2024,4202/b,2025,4418",
        DAYS.format("2026-01-31,Opening balance,507", ""),
        "item,cost/Pay,30/Total income,30/Rent,10/Total costs,10/Net,20",
    ],
)
def test_a_row_that_may_be_a_total_is_named(text):
    assert "group_totals" in notes(only(text.replace("/", "\n")))


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("Home,130/Rent,120/Power,10/Food,50/Tea,20/Jam,30/Car,7/Fuel,7", ["Home | 130; Food | 50; Car | 7"]),
        ("Rent,120/Power,10/Home,130/Tea,20.5/Jam,30/Food,50.5", ["Home | 130; Food | 50.5"]),
        ("Home,130/Rent,120/Power,10/Food,50/Tea,20/Jam,31", []),
        ("Peru,3/Chad,2/Fiji,1/Laos,2/Mali,1/Oman,1", []),
    ],
)
def test_totals_of_groups_with_no_word_for_total_are_named(text, named):
    table = only(f"item,cost/{text}".replace("/", "\n"))
    assert [note.values["rows"] for note in table.info.notes] == named


def test_an_unquoted_thousands_mark_is_named_even_where_it_pushes_out_an_empty_cell():
    assert "wide_rows" in notes(only("item,cost,tip\nRent,1,200.00,\nTea,3.50,1\n"))
    assert notes(only("item,count,cost,tip\nRent,1,200.00,\nTea,3,4.50,\n")) == []


@pytest.mark.parametrize("largest", [9, 99, 99_999])
def test_figures_that_add_up_by_chance_are_never_left_out(largest):
    rng = random.Random(largest)
    for length in [4, 12, 40] * 10:
        text = "".join(f"\nrow {n}x,{rng.randint(1, largest)},{rng.randint(1, largest)}" for n in range(length))
        assert only(f"item,a,b{text}").info.row_count == length


@pytest.mark.parametrize("length", [30, 120])
@pytest.mark.parametrize("times", [[[1], [1], [2], [3]], [[1, -1], [-1, 1]]], ids=["sales", "a journal"])
def test_multiples_of_recurring_prices_are_no_totals(times, length):
    rng = random.Random(length)
    entries = ((rng.choice([123_457, 89_993]), rng.choice(times)) for _ in range(length))
    figures = [price * count for price, counts in entries for count in counts]
    assert only("item,cost" + "".join(f"\nshop,{figure}" for figure in figures)).info.row_count == len(figures)


@pytest.mark.parametrize("length", [60, 400])
def test_converted_measurements_that_add_up_are_no_totals(length):
    knots = random.Random(length).choices([30, 35, 40, 65, 70, 75, 105], k=length)
    table = only("storm,mph" + "".join(f"\nGale,{speed * 1.150779:.6f}" for speed in knots))
    assert (table.info.row_count, notes(table)) == (length, [])


def test_a_rare_measurement_among_recurring_ones_is_never_left_out():
    knots = [*random.Random(1).choices([30, 35, 40, 75], k=200), 105, 75, 180, 35]
    assert only("storm,mph" + "".join(f"\nGale,{speed * 1.150779:.6f}" for speed in knots)).info.row_count == 204


def write_groups(rows, sizes, low, *, step=1, slips=(0,)):
    """Return a long table whose subtotals look like its other rows, and the sum of those others."""
    rng, lines, whole = random.Random(rows), [], 0
    while len(lines) < rows:
        figures = [rng.randint(low, 90_000) for _ in range(rng.choice(sizes))]
        lines += [*figures, sum(figures) + rng.choice(slips)]
        whole += sum(figures)
    return "item,cost\n" + "".join(f"shop,{figure}\n" for figure in lines[::step]), whole


@pytest.mark.parametrize(
    ("text", "whole"),
    [
        write_groups(10_500, [1, 2, 5, 30], 100),
        write_groups(10_500, [400, 900], -90_000),
        write_groups(10_500, [12, 150], 100, step=-1, slips=(0, 1, -1)),
        write_groups(700, [120], 100),
    ],
    ids=["short groups", "long groups of both signs", "rounded totals above", "a shorter table"],
)
def test_a_long_tables_subtotals_need_no_label(text, whole):
    table = only(text)
    assert (sum(map(int, columns(table)["cost"])), notes(table)) == (whole, ["totals"])


def test_a_lone_subtotal_in_a_long_table_is_named():
    text, _ = write_groups(1, [9000], 100)
    table = only(text + "".join(f"shop,{n * n % 9973}\n" for n in range(1500)))
    assert [note.values["rows"] for note in table.info.notes] == [text.splitlines()[-1].replace(",", " | ")]


@pytest.mark.parametrize(
    "figures", [range(-900, 900), range(1, 90_000), [999, 1998, 2997, 450], [*[999] * 40, 1998, 1998, 450]], ids=len
)
def test_a_long_table_with_no_totals_keeps_every_row(figures):
    table = only("item,cost\n" + "".join(f"shop,{n}\n" for n in random.Random(1).choices(figures, k=10_500)))
    assert (table.info.row_count, notes(table)) == (10_500, [])


def test_tables_of_one_length_that_fill_different_rows_are_kept_apart():
    tables = read_csv("a.csv", "item,cost\nTea,2,,name,hours\n,,,Ann,8").tables
    assert list(map(columns, tables)) == [{"item": ["Tea"], "cost": ["2"]}, {"name": ["Ann"], "hours": ["8"]}]


@pytest.mark.parametrize("key", ["possible_total", "total_differs"])
def test_the_notes_that_only_an_earlier_release_stored_are_still_explained(key):
    assert warn_of([TableNote(key, {"row": "Total | 12"})])[0].endswith(": Total | 12")


def test_a_rating_is_no_total():
    table = only("inn,rating,price\nCrown,Good,80\nSwan,Poor,35\nBell,Average,60")
    assert (table.info.row_count, notes(table)) == (3, [])


def test_a_name_from_a_mac_gives_the_table_the_name_that_a_model_writes():
    assert read_csv("Ma\u0308rz.csv", "a,b\nx,1").tables[0].info.name == "märz"


@pytest.mark.parametrize(
    "text",
    [
        "item,cost\nTea,2\nJam,3\n\nStaff\nname,hours\nAnn,8",
        "item,cost,,name,hours\nTea,2,,Ann,8\nJam,3",
    ],
)
def test_two_tables_in_one_file_are_kept_apart(text):
    assert {table.info.name: columns(table) for table in read_csv("My costs (2).csv", text).tables} == {
        "my_costs_2": {"item": ["Tea", "Jam"], "cost": ["2", "3"]},
        "my_costs_2_2": {"name": ["Ann"], "hours": ["8"]},
    }


def test_the_text_keeps_every_line_and_each_value_under_its_heading():
    text, _ = read_csv("a.csv", "Stock\n\nProduct,36,38,40\nWool coat,1,,3\nTotal,1,0,3")
    assert text == "Stock\n\nProduct | 36 | 38 | 40\nWool coat | 1 | | 3\nTotal | 1 | 0 | 3"


def test_each_sheet_of_a_workbook_is_a_table():
    text, (budget, contacts) = read_workbook("budget.xlsx", (FILES / "budget.xlsx").read_bytes())
    assert "## Contacts\nName | Postcode\nZoë Müller | 01067" in text
    assert columns(contacts) == {"Name": ["Zoë Müller"], "Postcode": ["01067"]}
    assert describe_table(budget.info).splitlines()[:4] == [
        'Table "budget_budget", 2 rows. Columns: "Item" VARCHAR, "Due" DATE, "Cost" DECIMAL, "Share" BIGINT (in %)',
        "Above it: Office budget 2026",
        "All rows:",
        "Printer lease | 2026-03-04 | 1240.5 | 25",
    ]


def workbook(rows, merged):
    """Return the test workbook with another first sheet, which starts at B2."""

    def cell(value, place):
        content = f"><v>{value}</v>" if isinstance(value, float) else f' t="inlineStr"><is><t>{value}</t></is>'
        return f'<c r="{place}"{value.decode() if isinstance(value, bytes) else content}</c>' if value else ""

    body = "".join(
        f'<row r="{n}">{"".join(cell(value, f"{letter}{n}") for letter, value in zip("BCD", row, strict=True))}</row>'
        for n, row in enumerate(rows, 2)
    )
    merges = "".join(f'<mergeCell ref="{cells}"/>' for cells in merged)
    sheet = f"<worksheet><sheetData>{body}</sheetData><mergeCells>{merges}</mergeCells></worksheet>"
    file = io.BytesIO()
    with zipfile.ZipFile(FILES / "budget.xlsx") as source, zipfile.ZipFile(file, "w") as target:
        for name in source.namelist():
            target.writestr(name, sheet if name.endswith("sheet1.xml") else source.read(name))
    return file.getvalue()


def test_a_merged_label_covers_its_rows_and_a_stored_number_is_never_in_doubt():
    rows = [("group", "fee", "kg"), ("Food", 9.0, 1.234), ("", "", 0.1 + 0.2), ("Home", 4.0, "2,5")]
    table = read_workbook("a.xlsx", workbook(rows, ["B3:B4", "C3:C4"])).tables[0]
    assert columns(table) == {"group": ["Food", "Food", "Home"], "fee": ["9", "", "4"], "kg": ["1.234", "0.3", "2.5"]}


def test_errors_and_formulas_that_were_never_calculated_are_counted():
    fees = [b"><f>1</f><v>1</v>", b"><f>1</f><v></v>", b' t="e"><f>1/0</f><v>#DIV/0!</v>', b' t="str"><f>""</f><v></v>']
    table = read_workbook("a.xlsx", workbook([("item", "fee", ""), *(("Tea", fee, "") for fee in fees)], [])).tables[0]
    assert [(note.key, note.values) for note in table.info.notes] == [("failed_formulas", {"count": 2})]


def test_the_sender_is_told_once_of_errors_in_a_workbook_of_several_sheets():
    _, tables = read_workbook("a.xlsx", workbook([("item", "fee", ""), ("Tea", b"><f>1</f><v></v>", "")], []))
    sizes, doubts = summarize_tables(tables, Translator("en"))
    assert (len(sizes), "".join(doubts).count("save it again")) == (2, 1)


def test_errors_in_an_opendocument_sheet_are_counted():
    cells = ['office:value-type="float" office:value="1"', 'office:value-type="string" calcext:value-type="error"']
    rows = "".join(f"<table:table-row><table:table-cell {cell}/></table:table-row>" for cell in (cells[0], *cells))
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="Fees">{rows}</table:table>')
    assert "failed_formulas" in notes(read_workbook("a.ods", file.getvalue()).tables[0])


def test_a_file_past_the_limits_or_damaged_is_refused_by_name():
    with pytest.raises(Failure, match=r"a\.csv is too large: the limits are 3,000,000 cells, 1,000 columns"):
        read_csv("a.csv", ("x," * MAX_COLUMNS + "x\n") * 2)
    with pytest.raises(Failure, match=r"a\.xlsx is damaged"):
        read_workbook("a.xlsx", b"PK\x03\x04 and no more")


CELLS = ["", "", "x", "Total", "a:", "1", "2", "2,5", "1.234", "(3)", "1e99", "9" * 30, "007", "2026", "-", '"', "٣"]
CELLS += ["1/2/2026", "2026-01-31 23:59:59.1234567", "9:30", "99:00:00", "13:00 pm", "$1", "2 €", "x_text", "\x00"]


@settings(max_examples=40)
@given(st.lists(st.lists(st.sampled_from(CELLS), max_size=5), max_size=9))
def test_whatever_is_read_can_be_described_and_loaded(rows):
    for table in read_csv("a.csv", "\n".join(map(";".join, rows))).tables:
        assert table.info.name in describe_table(table.info) and summarize_tables([table], Translator("zh"))[0]
        result = run_query([table], f"FROM {table.info.name}", None, "", 1000)
        assert (result.error, result.row_count) == ("", table.info.row_count)


def test_mixed_units_are_shown_by_a_cell_of_each():
    [note] = only("item,cost\nTea,40\nJam,—\nRug,55\nPen,7 €").info.notes
    assert note.values["units"] == "“40”, “7 €”"
