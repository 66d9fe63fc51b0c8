"""These tests check that statements and spreadsheets are read as their senders see them."""

from datetime import date
from email.message import EmailMessage

import pytest
import typst
from openpyxl.comments import Comment

from askhop.core.translator import Failure
from askhop.features.documents.pdf_tables import Line, Piece, find_printed_tables, loses_layout
from askhop.features.documents.reading import find_locale, parse_file
from askhop.features.tables import workbooks
from askhop.features.tables.query import run_query
from askhop.features.tables.table_records import describe_table
from tests.bot.conftest import next_answer, running, tool_results
from tests.documents import package
from tests.servers.model import Calls
from tests.sheets import ods, outlook_mail, statement, xls, xlsx, xml_workbook


def lines(text, encoding="utf-8"):
    return text.replace(" / ", "\n").encode(encoding)


def typeset(*rows):
    """Make a PDF with a table whose columns are only as wide as their longest cells."""
    cells = ", ".join(f"[{cell}]" for row in rows for cell in row)
    return typst.compile(f"= Lease\n#table(columns: {len(rows[0])}, {cells})".encode())


def merge(*ranges):
    return lambda sheet: [sheet.merge_cells(cells) for cells in ranges]


def hide(sheet):
    sheet.row_dimensions[3].hidden = sheet.column_dimensions["C"].hidden = True


def annotate(sheet):
    sheet["B2"].comment, sheet["D9"].comment = Comment("Ask for a refund", "Ann"), Comment("Left blank", "Ann")
    sheet["A3"].hyperlink = "https://shop.example/kettle"


def odf_cell(shown, kind="", value="", inner=""):
    typed = f'office:value-type="{kind}" office:value="{value}"' if kind else 'office:value-type="string"'
    return f"<table:table-cell {typed}>{inner}<text:p>{shown}</text:p></table:table-cell>"


PAYMENTS = [
    ("Day", "Payee", "Out", "In", "Balance"),
    ("03 Feb 2026", "Mill Bakery", "12.40", "", "1,987.60"),
    ("04 Feb 2026", "Wages", "", "1,450.15", "3,437.75"),
    ("05 Feb 2026", "Ferry", "31.07", "", "3,406.68"),
    ("09 Feb 2026", "Dentist", "140.00", "", "3,266.68"),
    ("11 Feb 2026", "Refund", "", "19.99", "3,286.67"),
]
SUMS = 'count(*), sum("Out"), sum("In"), max("Balance")', "5 | 183.47 | 1470.14 | 3437.75"
COSTS = [("Item", "Cost", "Code"), ("Lamp", 40, "a"), ("Kettle", 25, "b"), ("Rug", 110, "c")]
NOTES = "".join(f"{n}. This is no receipt, and keep it safe / " for n in range(230))
XML_ROW = (
    '<Row{}><Cell><Data ss:Type="String">{}</Data></Cell><Cell ss:Index="3"{}><Data ss:Type="{}">{}</Data></Cell></Row>'
)

# Each file has what to select from its table, the result, and words that the model must be shown.
CASES = {
    "lease.pdf": (
        typeset(("Charge", "Amount", "Due"), ("Rent", "11,400 kr", "by the 1st"), ("Heating", "650 kr", "monthly")),
        "sum(Amount), min(Charge)",
        "12050 | Heating",
        "| Heating | 650 kr | monthly |",
    ),
    "rows.pdf": (statement(PAYMENTS), *SUMS, "| 04 Feb 2026 | Wages |  | 1,450.15 | 3,437.75 |"),
    "landscape.pdf": (statement(PAYMENTS, turned=True, rotate=90), *SUMS, "3,437.75"),
    "sideways.pdf": (statement(PAYMENTS, turned=True), *SUMS, "3,437.75"),
    "headed.pdf": (statement(PAYMENTS[:3], [PAYMENTS[0], *PAYMENTS[3:]]), *SUMS, "(pages: 1–2)"),
    "continued.pdf": (statement(PAYMENTS[:4], PAYMENTS[4:]), *SUMS, "(pages: 1–2)"),
    "first.csv": (lines("Land,n,m / Alle,9137,411 / A,4205,97 / B,1813,203 / C,3119,111"), "sum(n)", "9137", "Alle"),
    "middle.csv": (lines("Land,n / Aa,42051 / Union,91373 / Vv,18131 / Zz,31191"), "sum(n)", "91373", "Union"),
    "noted.xlsx": (
        xlsx(
            [
                ("Port", "t"),
                ("A", 41207),
                ("B", 1853),
                ("C", 7311),
                ("Norge", 50371),
                (),
                ("Source: the harbour office",),
            ]
        ),
        "sum(t), count(*)",
        "50371 | 3",
        "counts twice (1): Norge",
    ),
    "levels.csv": (
        lines("k,n / Pets,2931 / Cats,1217 / a,803 / b,414 / Dogs,1714 / c,911 / d,266 / e,537"),
        "sum(n)",
        "2931",
        "Pets | 2931; Cats | 1217; Dogs | 1714",
    ),
    "rounded.csv": (lines("k,n,p / a,412.3,1.1 / b,977.4,2.5 / c,108.8,0.3 / UE,1498.6,3.8"), "count(*)", "3", "UE"),
    "turnover.csv": (
        lines(
            "day,text,sum,side / 2026-05-02,a,81.37,S / 2026-05-03,b,410.11,H / 2026-05-04,c,19.04,S / "
            "2026-05-07,d,77.70,H / 2026-05-09,e,230.18,S / 2026-05-31,Umsatz,330.59,S / 2026-05-31,Umsatz,487.81,H"
        ),
        "count(*)",
        "7",
        "count twice: 2026-05-31 | Umsatz | 330.59 | S; 2026-05-31 | Umsatz | 487.81 | H",
    ),
    "payee.csv": (lines("Payee,Note,n / A,card,12.10 / Total Fitness,,30.00 / B,card,7.25"), "sum(n)", "49.35", ""),
    "petrol.csv": (
        lines("day,shop,n / 2026-01-02,BP,20 / 2026-01-03,Q8,35 / 2026-01-04,Total,55 / 2026-01-05,BP,10"),
        "sum(n)",
        "120",
        "count twice: 2026-01-04 | Total",
    ),
    "school.csv": (lines("Name,n / All Hallows,310 / B,702 / C,95"), "sum(n)", "1107", ""),
    "spacer.xlsx": (
        xlsx(
            [
                ("", "Men", "", "", "Women"),
                ("Town", "n", "%", "", "n", "%"),
                ("A", 5, 1, "", 77, 2),
                ("B", 6, 3, "", 81, 4),
            ]
        ),
        'max(Town) FILTER ("Women n" = 77)',
        "A",
        "",
    ),
    "beside.xlsx": (
        xlsx([("Town", "n", "", "Shop", "m"), ("A", 5, "", "x", 7), ("B", 6, "", "y", 9), ("C", 2)]),
        "count(*), max(beside::VARCHAR) LIKE '%Shop%'",
        "3 | False",
        'Table "beside_2", 2 rows',
    ),
    "years.xlsx": (
        xlsx(
            [("Town", 2019, None, 2024), (None, "n", "%", "n", "%"), ("A", 5, 1, 70, 2), ("B", 6, 3, 80, 4)],
            merge("A1:A2", "B1:C1", "D1:E1"),
        ),
        'sum("2024 n")',
        "150",
        "",
    ),
    "tiers.xlsx": (
        xlsx(
            [
                ("", "Census", "", "Poll"),
                ("", "Adults", "", "Adults"),
                ("Town", "a", "b", "c"),
                ("A", 5, 1, 7),
                ("B", 6, 3, 9),
            ]
        ),
        "sum(b), count(*)",
        "4 | 2",
        "",
    ),
    "series.xlsx": (
        xlsx(
            [("", "Rain", "Sun"), ("Unit", "mm", "h"), ("Readings", 3, 3), ("Code", "R1X", "S1X")]
            + [(date(2026, month, 1), 10.5 * month, 7) for month in (1, 2, 4)]
        ),
        "sum(Rain), count(*)",
        "73.5 | 3",
        "Readings | 3 | 3",
    ),
    "preamble.csv": (
        lines(f"{NOTES}Tag;Betrag;Text / 02.03.2026;4,50;a / 03.03.2026;1,25;b / 04.03.2026;2,00;c"),
        "sum(Betrag)",
        "7.75",
        "",
    ),
    "wrapped.csv": (
        lines("Day,Text,n / 2026-03-02,CARD,4.50 / ,Mill Bakery / 2026-03-03,CARD,9.10 / ,Ferry / ,Dock 4"),
        "count(*), sum(n) FILTER (Text = 'CARD Ferry Dock 4')",
        "2 | 9.10",
        "joined to it (3)",
    ),
    "wrapped_above.csv": (
        lines("Day,Text,n / 2026-03-02,CARD, / ,Mill Bakery,4.50 / ,CARD, / ,Ferry,9.10 / 2026-03-03,CARD, / ,Inn,2"),
        "count(*), sum(n) FILTER (Text = 'CARD Ferry')",
        "3 | 9.10",
        "",
    ),
    "tasks.csv": (
        lines("Task,Who,Due,n / Plan,Ann,2026-01-05,4 / Test,Cy,, / Ship,Di,2026-02-01,3"),
        "list(Task)",
        "[Plan, Test, Ship]",
        "",
    ),
    "wrapped_name.csv": (
        lines("Text,Day,n / CARD,2026-03-02,4.50 / Inn / CARD,2026-03-03,9.10 / Ferry / RENT,2026-03-04,70"),
        "list(Text)",
        "[CARD Inn, CARD Ferry, RENT]",
        "",
    ),
    "withheld.csv": (
        lines("Area,n / Wales,15432 / A,4211 / B,[c] / C,3877 / D,5120 / E,1987"),
        "count(*)",
        "6",
        "count twice: Wales | 15432\n",
    ),
    "details.csv": (
        lines("".join(f"Field {n},Yes / " for n in "ABCDEF") + "Day,Who,n / 2026-02-01,A,4.50 / 2026-02-02,B,7.10"),
        "sum(n), count(*)",
        "11.60 | 2",
        "",
    ),
    "yearly.csv": (
        lines("Year,a,b / Unit,mm,h / Readings,3,3 / 2021,41.2,9 / 2022,15.9,3 / 2023,20.3,8"),
        "sum(a)",
        "77.4",
        "Readings | 3 | 3",
    ),
    "units.xlsx": (
        xlsx(
            [
                ("Mass", "Sales", "Bill", "Phone"),
                ((2, '0.0 "kg"'), (1200000, '0.0,,"M"'), (7, '"INV-"0000'), (612345678, '0#" "##" "##" "##" "##')),
                ((500, '0\\ "g"'), (300000, '0.0,,"M"'), (12, '"INV-"0000'), (698765432, '0#" "##" "##" "##" "##')),
            ]
        ),
        "list(Mass_unit), sum(Sales), min(Bill), min(Phone)",
        "[kg, g] | 1500000 | INV-0007 | 06 12 34 56 78",
        "2 kg | 1200000 | INV",
    ),
    "tickets.csv": (lines("a,t / p,1138 / q,A/5 211 / r,3734 / s,PC 175 / u,3308"), "count(t)", "5", '"t" VARCHAR'),
    "brackets.csv": (lines("a,n / x,112 / y,(7) / z,204"), "min(n)", "-7", "(7) is ambiguous"),
    "japanese.csv": (lines("m,n / 2025年9月,4 / 2025年11月,7"), "max(m)", "2025-11-01", ""),
    "formats.xlsx": (
        xlsx(
            [
                ("Cost", "Share", "Zip"),
                ((5, '"£"#,##0.00'), (0.255, "0%"), (2134, "00000")),
                ((7, "#,##0\\ [$zł-415];[Red]-#,##0"), (0.07, "0.0%"), (90210, "00000")),
            ]
        ),
        "list(Cost_unit), sum(Share), list(Zip)",
        "[£, zł] | 32.5 | [02134, 90210]",
        "5 £ | 25.5% | 02134",
    ),
    "hidden.xlsx": (xlsx(COSTS, hide), "sum(Cost), sum(Cost) FILTER (NOT hidden)", "175 | 150", "Code is hidden"),
    "notes.xlsx": (
        xlsx(COSTS, annotate),
        "max(Item_note), max(Cost_note), sum(Cost)",
        "(Link: https://shop.example/kettle) | (Comment: Ask for a refund) | 175",
        "Row 9, column 4: (Comment: Left blank)",
    ),
    "older.xls": (xls([0.25, 0.5], "0%", 2), "list(x), list(hidden)", "[25, 50] | [False, True]", "50% (hidden row)"),
    "open.ods": (
        ods(
            f"<table:table-row>{odf_cell('Share')}{odf_cell('Cost')}</table:table-row>"
            f'<table:table-row table:number-rows-repeated="2" table:visibility="filter">'
            f"{odf_cell('25 %', 'percentage', 0.25)}{odf_cell('4,50 €', 'currency', 4.5)}</table:table-row>"
            f"<table:table-row>{odf_cell('5 %', 'percentage', 0.05)}"
            f"{odf_cell('$2', 'currency', 2, '<office:annotation><text:p>Why?</text:p></office:annotation>')}"
            "</table:table-row>"
        ),
        "sum(Share), list(Cost_unit), count(*) FILTER (hidden), max(Cost_note)",
        "55 | [€, €, $] | 2 | (Comment: Why?)",
        "",
    ),
    "markup.xls": (
        xml_workbook(
            XML_ROW.format("", "Item", "", "String", "Share")
            + XML_ROW.format("", "Tea", ' ss:StyleID="p"', "Number", 0.125)
            + XML_ROW.format(' ss:Hidden="1"', "Jam", ' ss:StyleID="p"', "Number", 0.5),
            '<Style ss:ID="p"><NumberFormat ss:Format="Percent"/></Style>',
        ).encode(),
        "sum(Share), list(hidden)",
        "62.5 | [False, True]",
        "",
    ),
    "born.csv": (lines("a,b / x,21/06/51 / y,30/01/67"), "max(b)", "1967-01-30", "ambiguous"),
    "expiry.csv": (lines("a,b / x,21/06/33 / y,30/01/29"), "max(b)", "2033-06-21", ""),
    "one_month.csv": (lines("a,b / x,02/07/2026 / y,03/07/2026 / z,08/07/2026"), "max(b)", "2026-07-08", "ambiguous"),
    "yearless.csv": (lines("a,b / x,4 Dec / y,19 Dec"), "max(b)", "4 Dec", ""),
    "months.csv": (lines("m,n / Oct-24,1 / Dec-24,2 / Feb-25,3"), "arg_max(n, m)", "3", ""),
    "finnish.csv": (lines("m;n / 3. maaliskuuta 2026;1 / 9. kesäkuuta 2026;2"), "max(m)", "2026-06-09", ""),
    "laps.csv": (lines("a,t / x,8:59.10 / y,11:03.47"), "arg_max(a, t), max(t)", "y | 0:11:03.47", ""),
    "starred.csv": (lines("a,n / x,210† / y,35 [2]"), "sum(n), max(n_text)", "245 | 35 [2]", ""),
    "guarded.csv": (lines('a,n / ="0071",="4.25" / ="0072",="1.50"'), "sum(n), min(a)", "5.75 | 0071", ""),
    "capitals.csv": (
        lines("Date;Libellé;Montant / 13/06/2026;PRÉLÈVEMENT;-5,20 / 14/06/2026;CHÈQUE REÇU;9,00", "cp1252"),
        "sum(Montant)",
        "3.80",
        "CHÈQUE REÇU",
    ),
    "semicolons.txt": (lines("Konto 7 / Tag;Betrag / 13.03.2026;5,90 / 14.03.2026;1,10"), "sum(Betrag)", "7.00", ""),
    "bars.txt": (lines("| a | n | / |---|---| / | x | 4 | / | y | 9 |"), "sum(n)", "13", ""),
    "colours.log": (b"\x1b[1;31mERROR\x1b[0m\x1b[K disk \x1b[32mfull\x1b(B\x1b[m\n" * 3, "", "", "ERROR disk full\n"),
    "colours.eml": (b"Subject: Log\n\n\x1b[31mERROR\x1b[0m disk full\n", "", "", "Log\n\nERROR disk full"),
    "saved.msg": (outlook_mail("Keys", "They are under the mat."), "", "", "They are under the mat."),
}


def show(parsed):
    return "\n".join([*(page.text for page in parsed.pages), *(describe_table(one.info) for one in parsed.tables)])


def write_query(name):
    return f'SELECT {CASES[name][1]} FROM "{name.partition(".")[0]}"'


@pytest.mark.parametrize("name", CASES)
def test_a_file_is_read_as_its_sender_sees_it(name):
    data, selected, result, shown = CASES[name]
    parsed = parse_file(name, data)
    assert shown in show(parsed)
    if selected:
        found = run_query(parsed.tables, write_query(name), None, "", 1000)
        assert (found.error, found.lines) == ("", (result,))


@pytest.mark.slow
async def test_every_such_file_reaches_the_model_and_its_queries_from_one_archive(world):
    queried = [name for name in CASES if CASES[name][1]]
    query = " UNION ALL ".join(
        f"SELECT concat_ws('', *COLUMNS(*)) FROM (SELECT COLUMNS(*)::VARCHAR FROM ({write_query(name)}))"
        for name in queried
    )
    world.model.script(Calls(("sql", {"query": query}), ("sql", {"query": "SELECT sum(n) FROM levels"})), "Done.")
    async with running(world, model={**world.sections["model"], "context_tokens": 200_000}) as telegram:
        telegram.send_file("all.zip", package({name: case[0] for name, case in CASES.items()}), caption="Add up.")
        await telegram.message("Done.", timeout=120)
    assert [name for name, case in CASES.items() if case[3].strip() not in world.model.prompts[0]] == []
    everything, levels = tool_results(world.model.requests[-1])
    results = dict(zip(queried, everything.splitlines()[1:], strict=False))
    expected = {name: CASES[name][2].replace(" | ", "") for name in queried if name != "laps.csv"}
    assert {name: results[name].lower() for name in expected} == {name: text.lower() for name, text in expected.items()}
    assert "\n2931\n" in levels and "Pets | 2931; Cats" in levels


@pytest.mark.slow
async def test_one_bad_file_does_not_sink_an_album(world):
    async with running(world) as telegram:
        telegram.send_file("a.txt", b"The fare is 41.", media_group_id="1", caption="Which is lower?")
        telegram.send_file("b.pdf", b"%PDF-1.7 cut short", media_group_id="1")
        telegram.send_file("c.txt", b"The fare is 38.", media_group_id="1")
        await telegram.until(lambda: world.model.requests, timeout=60)
        await next_answer(telegram, 0)
    assert all(part in world.model.prompts[0] for part in ("is 41", "is 38", "b.pdf is damaged", "Which is lower?"))
    assert "b.pdf is damaged" in " ".join(telegram.texts())


@pytest.mark.parametrize(
    ("language", "zone", "days", "first"),
    [
        ("en", "Europe/London", "01/02 03/04", "2026-02-01"),
        ("en", "America/Chicago", "01/02 03/04", "2026-01-02"),
        ("pt-br", "UTC", "01/02 03/04", "2026-02-01"),
        ("en", "Europe/London", "03/02 03/05 03/06", "2026-03-02"),
        ("en", "America/Chicago", "02/01 03/01 04/01", "2026-02-01"),
        ("en", "Australia/Perth", "01/02 01/03 01/04", "2026-02-01"),
    ],
)
def test_the_column_settles_day_or_month_first_and_then_the_senders_locale(language, zone, days, first):
    text = "day,n\n" + "".join(f"{day}/2026,1\n" for day in days.split())
    assert parse_file("a.csv", text.encode(), find_locale(language, zone)).tables[0].info.first_rows[0][0] == first


@pytest.mark.parametrize(
    "text",
    [
        "Dear Ann, thank you. / We came at 5, left at 7, and slept. / Well, that is all. / Yours, Bo",
        "Navn   Pris / Kiwi   4,50 / Lime   7,25 / Figen  1,10 / Nød    2,00",
        "int a = 1; / int b = 2; / return a + b; / }",
        "2026-01-01 10:00:00,123 INFO up / 2026-01-01 10:00:01,456 INFO on / 2026-01-01 10:00:02,789 WARN off",
        "2026-01-01 10:00:00 | INFO | up / 2026-01-01 10:00:01 | INFO | on / 2026-01-01 10:00:02 | WARN | off",
    ],
)
def test_prose_code_and_logs_stay_text(text):
    parsed = parse_file("a.txt", lines(text))
    assert (parsed.tables, parsed.pages[0].text) == ((), text.replace(" / ", "\n"))


def test_a_pdfs_markdown_must_keep_the_empty_cell_that_tells_out_from_in():
    rows = [
        Line(10 * r, 8, [Piece(50 * c, 50 * c + 40, cell) for c, cell in enumerate(row) if cell])
        for r, row in enumerate(PAYMENTS)
    ]
    tables = find_printed_tables(rows, 1)
    assert not loses_layout("\n".join(f"| {' | '.join(row)} |" for row in PAYMENTS), tables)
    assert loses_layout("\n".join(f"| {' | '.join(filter(None, row))} |" for row in PAYMENTS), tables)


def test_rows_of_words_among_the_figures_are_data():
    [table] = parse_file("a.csv", lines(",a,b / x,1,2 / y,3,9 / z,secret,secret / w,7,5 / v,2,2")).tables
    assert table.info.row_count == 5


def test_a_workbook_too_large_for_its_looks_says_so(monkeypatch):
    monkeypatch.setattr(workbooks, "MAX_STYLED_BYTES", 100)
    assert "Only the values of this file" in show(parse_file("a.xlsx", xlsx(COSTS, hide)))


def test_an_archive_names_what_it_holds_and_could_not_read():
    files = {"in/a.csv": "x,n\nTea,2", "out/a.csv": "x,n\nJam,3", "b.pdf": "%PDF-1.7", "__MACOSX/._a.csv": "\0"}
    parsed = parse_file("a.zip", package(files | {"c.zip": package({"d.txt": "Deep"})}), megabytes=1)
    assert ([table.info.name for table in parsed.tables], parsed.unread_attachments) == (
        ["a", "a_2"],
        ("b.pdf", "c.zip"),
    )
    mail = EmailMessage()
    mail.add_attachment(package({"d.txt": "Zipped words"}), "application", "zip", filename="c.zip")
    assert "Zipped words" in show(parse_file("a.eml", bytes(mail), megabytes=1))


def test_a_mails_body_that_is_not_text_is_named_and_the_rest_is_read():
    parsed = parse_file("a.eml", b"Subject: Keys\n\n" + bytes(100))
    assert (parsed.pages[0].text, parsed.unread_attachments) == ("Subject: Keys", ("text/plain",))


@pytest.mark.parametrize(("count", "size"), [(3, 2**19), (1001, 1)])
def test_an_archive_is_held_to_the_limits_of_an_upload(count, size):
    with pytest.raises(Failure, match=r"a\.zip is too large when unpacked"):
        parse_file("a.zip", package({f"{n}.txt": "a" * size for n in range(count)}), megabytes=1)
