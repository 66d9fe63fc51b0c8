"""These tests check, at the wire, what the model is told of a table, what a query may do, and what people see."""

import json
import os
from base64 import b64decode
from decimal import Decimal
from email.message import EmailMessage
from pathlib import Path

import pytest
from aiohttp import web
from sqlalchemy import func, select

from askhop.api import MEMORY_OWNER, ask_at
from askhop.core.translator import Translator
from askhop.engine.result import Silent
from askhop.features.tables.query import ONLY_SELECT, run_query
from askhop.features.tables.table_reading import read_csv
from askhop.features.tables.table_records import SEE_THE_SOURCE
from bot.export.writing import write_export
from memory import documents, schema
from memory.forgetting import purge
from strategies.small.table_route import parse
from tests.askhop.features.documents.test_uploads import ask, make_small, write
from tests.bot.conftest import command, tool_results
from tests.conftest import on_both, on_postgres
from tests.servers.loopback import serve
from tests.servers.model import Calls

SPENT = "Costs in May\nitem;cost\n" + "".join(f"Crate {n};1.000,{n:02} €\n" for n in range(100)) + "Total;100.049,50 €"
SUM = "SELECT sum(cost) AS total FROM expenses"
TOTAL = (
    "total\n100049.50\n\nNote: Totals and balances left out, so that nothing counts twice (1): Total | 100.049,50 €\n"
    + SEE_THE_SOURCE
)


@pytest.fixture
def expenses():
    return write("expenses.csv", SPENT.encode())


def sql(query, **others):
    return Calls(("sql", {"query": query, **others}))


async def export(app):
    pieces = []
    await write_export(app.database, MEMORY_OWNER, "json", {}, Translator(), pieces.append)
    return json.loads("".join(pieces))


def offered(body):
    return {tool["function"]["name"] for tool in body["tools"]}


@on_both
async def test_a_table_is_described_and_queried_and_the_query_is_a_step(world, expenses):
    world.model.script(sql(SUM), "You spent €100,049.50.")
    async with world.app() as app:
        result = await ask(app, "What did I spend?", expenses)
    assert 'Table "expenses", 100 rows. Columns: "item" VARCHAR, "cost" DECIMAL (in €)' in world.model.prompts[0]
    assert tool_results(world.model.requests[1]) == [TOTAL]
    assert (result.steps[1].text, result.steps[1].result) == (f"```sql\n{SUM}\n```", "```\ntotal\n100049.50\n```")
    assert (result.calls, result.notices) == (2, ("checking",))


@pytest.mark.slow
async def test_a_hundred_thousand_rows_add_up_exactly(world):
    cents = [n * 7919 % 1_000_003 for n in range(100_000)]
    lines = (f"Shop and market number {n % 50},{Decimal(c) / 100}" for n, c in enumerate(cents))
    world.model.script(sql("SELECT count(*), sum(cost) FROM big"), "Done.")
    async with world.app() as app:
        result = await ask(app, "Add it up.", write("big.csv", "\n".join(["shop,cost", *lines]).encode()))
        exported = await export(app)
    assert exported["documents"][1]["text"].endswith(f"number 49\t{Decimal(cents[-1]) / 100}")
    assert tool_results(world.model.requests[1])[0].endswith(f"\n100000 | {Decimal(sum(cents)) / 100:.2f}")
    assert "Only the first 50,000 characters" in result.steps[0].text


async def test_a_slip_comes_back_with_the_columns_and_a_chart_goes_with_the_answer(world, expenses):
    world.model.script(sql("SELECT price FROM expenses"), sql("FROM expenses LIMIT 3", chart="bar"), "Here.")
    async with world.app() as app:
        result = await ask(app, "Chart it.", expenses)
        [exported] = (await export(app))["files"]
    assert (exported["name"], b64decode(exported["base64"])) == ("chart.png", result.files[0].data)
    assert 'Columns: "item" VARCHAR, "cost" DECIMAL' in tool_results(world.model.requests[1])[0]
    assert [step.status for step in result.steps[1:]] == ["failed", "done"] and "chart" not in result.steps[2].result
    assert [(file.name, file.data[:4]) for file in result.files] == [("chart.png", b"\x89PNG")]


async def test_a_small_model_is_shown_only_the_first_rows_and_pointed_to_sql(world, expenses):
    make_small(world)
    async with world.app() as app:
        await ask(app, "Hi")
        result = await ask(app, "What did Crate 99 cost?", expenses)
    assert result.notices == ("file_in_part",)  # It answered with no query.
    assert ["sql" in offered(body) for body in world.model.requests] == [False, True]
    request = world.model.requests[1]["messages"][-1]["content"]
    assert "Crate 4 | 1000.04" in request and "Crate 99 |" not in request and "sql" in request.splitlines()[-1]


async def test_the_text_path_writes_a_query_fixes_it_and_leaves_other_talk_alone(world, expenses):
    world.configure(model={"tools": "off"})
    world.model.script("SELECT sum(price) FROM expenses", SUM, "€100,049.50.", "NONE", "Kind: request\nGladly.")
    async with world.app() as app:
        result = await ask(app, "What did I spend?", expenses)
        thanks = await ask(app, "Thanks!")
    assert "total\n100049.50" in world.model.prompts[2]
    assert [(step.kind, step.status) for step in result.steps[1:]] == [("sql", "failed"), ("sql", "done")]
    assert (result.route, result.notices) == ("files", ("checking",))
    assert (thanks.answer, world.search.queries) == ("Gladly.", [])


@pytest.mark.parametrize(
    ("reply", "arguments"),
    [
        ("Here it is:\n```sql\nSELECT a\nFROM t;\n```\nChart: Pie", {"query": "SELECT a\nFROM t;", "chart": "pie"}),
        ("SQL: with x as (SELECT 1) FROM x\n**Chart:** bar", {"query": "with x as (SELECT 1) FROM x", "chart": "bar"}),
        ("SELECT a FROM t\nChart: none", {"query": "SELECT a FROM t"}),
        ("Chart: bar\nSELECT a FROM t", {"query": "SELECT a FROM t", "chart": "bar"}),
        ("SELECT `unit price` FROM t", {"query": "SELECT `unit price` FROM t"}),
        ("With pleasure! I would select the red one.", {}),
    ],
)
def test_a_query_is_found_in_a_reply(reply, arguments):
    assert parse(reply) == arguments


@pytest.fixture
async def site(world):
    async def send(request):
        kind = "text/plain" if request.path.endswith(".csv") else "text/csv"
        return web.Response(text=f"item,cost\nTea,{len(request.path)}\nJam,1", content_type=kind)

    app = web.Application()
    app.router.add_get("/{path:.*}", send)
    async with serve(app) as url:
        world.configure(tools={"allowed_hosts": [url.removeprefix("http://")]})
        yield url


async def test_a_linked_table_is_queried_beside_a_stored_one_of_its_name(world, site, expenses):
    links = [f"{site}/expenses.csv", f"{site}/export?format=csv"]
    query = "SELECT sum(cost) FROM (FROM expenses UNION ALL FROM expenses_2 UNION ALL FROM export)"
    world.model.script(
        Calls(*(("read", {"url": url}) for url in links)), sql(query), "Done.", sql("FROM export"), "No."
    )
    async with world.app() as app:
        await ask(app, f"Add these to it: {' '.join(links)}", expenses)
        await ask(app, "Again")
    _, second, total = tool_results(world.model.requests[2])
    assert 'Table "export", 2 rows' in second
    assert "\n100071.50\n" in total and f"That of {links[0]} is expenses_2" in total
    assert "only after it is read" in tool_results(world.model.requests[4])[-1]


async def test_an_emails_long_attachment_is_a_table_and_its_words_are_still_shown(world):
    mail = EmailMessage()
    mail.set_content("Please pay by Friday.")
    mail.add_attachment(b"item,cost\n" + b"A crate of tea,2\n" * 3000, "text", "csv", filename="expenses.csv")
    world.configure(model={"context_tokens": 12_000})
    world.model.script(sql(SUM), "Done.")
    async with world.app() as app:
        await ask(app, "How much?", write("bill.eml", bytes(mail)))
    assert "by Friday" in world.model.prompts[0] and tool_results(world.model.requests[1]) == ["total\n6000"]


@pytest.mark.parametrize(
    ("query", "value"),
    [
        ("SELECT '```sql x```' AS a", "```sql x```"),
        ("```sql\nSELECT '```' AS a\n```", "```"),
        ("SELECT 'TV show' AS a", "TV show"),
    ],
)
async def test_a_query_runs_as_written_unless_all_of_it_is_in_a_fence(world, query, value):
    world.model.script(sql(query), "Done.")
    async with world.app() as app:
        await ask(app, "Go.")
    assert tool_results(world.model.requests[-1]) == [f"a\n{value}"]


async def test_a_query_for_the_list_of_tables_gets_it(world, expenses):
    world.model.script(sql("SHOW TABLES"), "One.")
    async with world.app() as app:
        await ask(app, "Which tables are there?", expenses)
    assert 'Table "expenses", 100 rows' in tool_results(world.model.requests[-1])[0]


def test_a_table_that_is_named_after_a_keyword_needs_no_quotes():
    tables = read_csv("order.csv", "a\n1").tables
    assert run_query(tables, "SELECT 'from order', a FROM order", None, "", 100).lines == ("from order | 1",)


async def test_a_query_sees_no_other_owners_tables(world, expenses):
    async with world.app() as app:
        await ask(app, "", expenses)
        async with app.database.write() as db:
            await db.execute(schema.documents.update().values(memory_owner="user:2"))
        world.model.script(sql(SUM), "No.")
        await ask(app, "What did they spend?", afresh=True)
    assert "There are no tables" in tool_results(world.model.requests[-1])[0]


@on_both
async def test_forgetting_a_file_takes_its_tables_and_hides_the_turns_that_queried_them(world, expenses):
    async with world.app() as app:
        await ask(app, "", expenses)
        world.model.script(sql(SUM), "A lot, says Quokka.")
        await ask_at(app, "later", "How much altogether?", "agent", Silent())
        async with app.database.write() as db:
            await documents.remove(db, *await documents.of_owner(db, MEMORY_OWNER))
        await ask(app, "How much altogether?", afresh=True)
        await purge.finish_erasures(app.database)
        async with app.database.read() as db:
            assert await db.scalar(select(func.count()).select_from(schema.data_tables)) == 0
    assert "Quokka" not in world.model.prompts[-1]


async def test_a_query_opens_no_file_or_address_and_changes_nothing(world):
    tables, secret = read_csv("t.csv", "a\n1").tables, write("secret.csv", b"code\n7731").absolute()
    address = world.sections["search"]["searxng_url"]
    for source in (f"'{secret}'", f"read_text('{secret}')", "glob('*')", f"read_csv('{address}/search?q=a')"):
        assert "cannot open files or addresses" in run_query(tables, f"FROM {source}", None, "", 100).error
    for query in ("DROP TABLE t", "COPY t TO 'out.csv'", "ATTACH 'out.db'", "SET threads = 9", "FROM t; FROM t"):
        assert run_query(tables, query, None, "", 100).error == ONLY_SELECT
    assert not world.search.requests and not [*Path().glob("out.*")]  # noqa: ASYNC240


async def test_a_query_that_swells_is_ended(world):
    world.model.script(sql("SELECT list(repeat('a', 1000000) || range) FROM range(100000)"), "No.")
    async with world.app() as app:
        await ask(app, "Go.")
    assert "too much time or memory" in tool_results(world.model.requests[-1])[0]


@on_postgres
async def test_tables_and_charts_move_to_postgres(world, expenses, database_url):
    del os.environ["ASKHOP_DATABASE_URL"]
    world.model.script(sql("FROM expenses LIMIT 3", chart="bar"), "Here.", sql(SUM), "A lot.")
    async with world.app() as app:
        await ask(app, "Chart it.", expenses)
        before = await export(app)
    os.environ["ASKHOP_DATABASE_URL"] = database_url
    assert (await command("move-to-postgres"))[0] == 0
    async with world.app() as app:
        assert (await export(app))["files"] == before["files"] != []
        await ask(app, "What did I spend?")
    assert tool_results(world.model.requests[-1])[-1] == TOTAL
