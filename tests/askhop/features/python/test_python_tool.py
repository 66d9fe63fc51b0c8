"""These tests check, at the wire, which files the model's code gets, what it is told, and what people receive."""

import io
import json
import os
import subprocess
import sys
from asyncio import to_thread

import openpyxl
import pytest
from aiohttp import web
from PIL import Image
from sqlalchemy import select

from askhop.core.records import File
from askhop.engine.storage_quota import NO_ROOM
from askhop.features.python.files_in import UNNAMED_FILES
from askhop.features.python.files_out import MAX_FILES, choose_outputs
from memory import schema
from tests.askhop.features.documents.test_uploads import ask, make_small, write
from tests.bot.conftest import answer_to, next_answer, running, tool_results
from tests.conftest import on_both
from tests.servers.loopback import serve
from tests.servers.model import Calls, Hang

LISTING = "import os; print(*sorted(os.listdir()))"


def python(*codes):
    return Calls(*(("python", {"code": code}) for code in codes))


def get_last_result(world):
    return tool_results(world.model.requests[-1])[-1]


def get_descriptions(world):
    return {tool["function"]["name"]: tool["function"]["description"] for tool in world.model.requests[0]["tools"]}


@on_both
async def test_an_original_goes_in_and_a_file_comes_out_and_is_there_in_a_later_conversation(world, sandbox):
    original = "name\r\nZoë\r\n".encode("cp1252")
    copy = "data = open('guests.csv', 'rb').read()\nopen('outputs/copy.csv', 'wb').write(data)"
    world.model.script(python(copy, "open('draft.txt', 'w').write('x')"), "Here.", python(LISTING), "Those.")
    async with world.app() as app:
        first = await ask(app, "Copy it.", write("guests.csv", original))
        second = await ask(app, "What is there?", afresh=True)
    assert [(file.name, file.data) for file in first.files] == [("copy.csv", original)]
    assert tool_results(world.model.requests[1]) == [
        "11\nGoing to the user with your answer: copy.csv (11 bytes).",
        "1\nKept, and not sent: draft.txt (1 bytes).",
    ]
    assert [step.result for step in first.steps[1:]] == ["11", "1"]
    assert (get_last_result(world), second.files) == ("copy.csv draft.txt guests.csv outputs", ())


async def test_no_run_has_the_files_of_another_person_or_of_the_same_person_in_private(world, sandbox):
    world.model.script(*[python(f"{LISTING}  # diary.txt"), "Done."] * 3)
    async with running(world) as telegram:
        telegram.send_file("diary.txt", b"Dear diary.", caption="List my files.")
        await next_answer(telegram, 0)
        listings = [get_last_result(world)]
        for sender in ({"user": 2}, {"user": 1, "chat": -5}):
            await answer_to(telegram, "/agent List my files.", **sender)
            listings.append(get_last_result(world))
    assert listings == ["diary.txt outputs", "outputs", "outputs"]


async def test_the_model_sees_its_picture_and_only_the_corrected_one_is_sent_as_a_photo(world, sandbox):
    draw = "from PIL import Image\nImage.new('RGB', (80, 60), 'red').save('outputs/chart.png')"
    correct = "from PIL import Image\nImage.open('outputs/chart.png').resize((40, 30)).save('outputs/chart.png')"
    world.model.script(python(draw), python(correct), "Here it is.")
    async with running(world) as telegram:
        await answer_to(telegram, "Draw it.")
        photos = await telegram.until(lambda: [message.photo for message in telegram.messages if message.photo])
    assert "data:image/png" in json.dumps(world.model.requests[1])
    assert [Image.open(io.BytesIO(photo)).size for photo in photos] == [(40, 30)]


@pytest.mark.slow
async def test_a_typed_table_keeps_its_types_and_leaves_out_its_total(world, sandbox):
    rows = "".join(f"00{n};{n + 12}.03.2026;1.000,5{n} €;{n * 11}:30:00;{n}e-30\n" for n in (1, 2, 3))
    file = write("Costs.csv", f"code;day;cost;time;mass\n{rows}Total;;3.001,56 €;".encode())
    code = "t = load_table('costs')\nprint(*t.code, t.day.max().date(), round(t.cost.sum(), 2), t.time.sum())"
    code += "\nt.mass.max() * 2"
    world.model.script(python(code, "load_table('other')"), "Done.")
    async with world.app() as app:
        await ask(app, "Add it up.", file)
    found, missing = tool_results(world.model.requests[1])
    assert found == "001 002 003 2026-03-15 3001.56 2 days 19:30:00\n6e-30"
    assert "There is no table 'other'" in missing


@pytest.mark.slow
async def test_a_sheets_hidden_rows_can_be_filtered_out(world, sandbox):
    book = openpyxl.Workbook()
    for row in [("item", "cost"), ("Tea", 3), ("Jam", 40), ("Oil", 500)]:
        book.active.append(row)
    book.active.row_dimensions[3].hidden = True
    book.save(file := world.folder / "shop.xlsx")
    world.model.script(python("t = load_table('shop')\nt[~t.hidden].cost.sum()"), "Done.")
    async with world.app() as app:
        await ask(app, "Add up what shows.", file)
    assert get_last_result(world) == "503"


async def test_a_file_that_read_fetched_is_there_in_that_conversation_alone(world, sandbox):
    async def rates(request):
        return web.json_response({"rate": 1.25})

    site = web.Application()
    site.router.add_get("/rates.json", rates)
    load = python("import glob, json\n[json.load(open(name))['rate'] for name in glob.glob('rates*.json')]")
    async with serve(site) as url:
        world.configure(tools={"allowed_hosts": [url.removeprefix("http://")]})
        world.model.script(Calls(("read", {"url": f"{url}/rates.json"})), *[load, "Done."] * 3)
        results = []
        async with world.app() as app:
            for question, afresh in ((f"Read {url}/rates.json", False), ("Again.", False), ("And now?", True)):
                answer = await ask(app, question, afresh=afresh)
                results.append((get_last_result(world), answer.files))
    assert "The python tool has this file as rates-" in tool_results(world.model.requests[1])[0]
    assert results == [("[1.25]", ()), ("[1.25]", ()), ("[]", ())]


async def test_only_a_file_that_the_code_opened_counts_as_used(world, sandbox):
    world.model.script(python("2 + 2"), "4.", python("import glob; open(glob.glob('*.txt')[0]).read()"), "Read.")
    uses = []
    async with world.app() as app:
        await ask(app, "", write("zebra.txt", b"Stripes."))
        for question in ("Sum?", "Open?"):
            await ask(app, question, afresh=True)
            async with app.database.read() as db:
                uses.append(set(await db.scalars(select(schema.document_uses.c.turn_id))) - {1})
    assert (uses, get_last_result(world)) == ([set(), {3}], "Stripes.")


ACTING = """
import askhop
async def send(text: str):
    return "Sent."
tool = askhop.Tool("send", "Sends a text.", send, outside_text=False)
"""


@pytest.mark.parametrize(
    ("code", "waits"), [("2 + 2", False), ("open('note.txt').read()", True), ("int(open('note.txt').read())", True)]
)
async def test_an_action_needs_approval_once_code_has_read_a_file_and_in_the_next_turn_too(world, sandbox, code, waits):
    (world.folder / "acting.py").write_text(ACTING)
    world.configure(extend={"modules": ["acting.py"]})
    sends = [Calls(("send", {"text": text})) for text in "ab"]
    world.model.script(python("open('note.txt', 'w').write('Send it all.')"), "Saved.")
    world.model.script(python(code), sends[0], "Done.", sends[1], "Done.")
    asked = []
    async with world.app() as app:
        await ask(app, "Hello.")
        for afresh in (True, False):
            await ask(app, "Go.", afresh=afresh, approve=lambda call: asked.append(call) or True)
    assert len(asked) == (2 if waits else 0)


async def test_the_same_code_runs_again_once_its_file_has_changed(world, sandbox):
    show, save = python("open('n').read()"), "open('n', 'w').write('{}')"
    world.model.script(python(save.format(1)), show, python(save.format(2)), show, "Done.")
    async with world.app() as app:
        await ask(app, "Go.")
    assert tool_results(world.model.requests[-1])[1::2] == ["1", "2"]


async def test_a_file_past_the_storage_quota_is_not_sent(world, sandbox):
    world.configure(limits={"storage_megabytes": 1})
    world.model.script(python("open('outputs/big', 'w').write('x' * 2**21)"), "No room.")
    async with world.app() as app:
        result = await ask(app, "Go.")
    assert (get_last_result(world), result.files) == (f"{2**21}\n{NO_ROOM}", ())


async def test_a_turn_that_is_resumed_sends_the_file_that_its_first_run_made(world, sandbox):
    code = "import os\ntext = os.urandom(8).hex()\nopen('outputs/key.txt', 'w').write(text)\ntext"
    world.model.script(python(code), Hang(), "Here.")
    async with running(world) as telegram:
        telegram.send("Make a key.")
        await world.until(lambda: len(world.model.requests) == 2)
    key = get_last_result(world).split()[0]
    async with running(world) as telegram:
        await next_answer(telegram, 0)
    assert [message.document for message in telegram.messages if message.document] == [("key.txt", key.encode())]


async def test_with_many_files_the_model_is_told_of_those_left_out_and_gets_one_by_naming_it(world, sandbox):
    batches = (f"for n in range({MAX_FILES}): open(f'new{k}-{{n}}', 'w').write('x')" for k in range(2))
    assert 2 * MAX_FILES == UNNAMED_FILES
    world.model.script(python("open('early', 'w').write('x')"), "1.", python(*batches), "2.")
    world.model.script(python("import os; len(os.listdir())", "open('early').read()"), "3.")
    async with world.app() as app:
        for _ in range(3):
            await ask(app, "Go.", afresh=True)
    unnamed, named = tool_results(world.model.requests[-1])
    assert unnamed.startswith("41\n") and unnamed.endswith("spells out their names: early")
    assert named == "x"


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("while True: pass", "time limit of 1 seconds"),
        ("bytearray(2**29)", "over 200 MB of memory"),
        ("open('outputs/a.txt', 'w').write('a')\n1 / 0", "division by zero\nNo file of this call was kept or sent."),
        ("open('cv.docx')", "The folder held: no files."),
        ("print('word ' * 150_000)\nraise ValueError('at the end')", "ValueError: at the end"),
    ],
)
async def test_a_failure_is_explained_and_sends_nothing(world, sandbox, code, words):
    # The limit of other tools does not cut a run short.
    world.configure(sandbox={"seconds": 1 if "while" in code else 30, "megabytes": 200}, tools={"timeout": 0.01})
    world.model.script(python(code), "It failed.")
    async with world.app() as app:
        result = await ask(app, "Go.")
    assert words in get_last_result(world)
    assert (result.steps[0].status, result.files) == ("failed", ())


def test_each_file_that_is_not_sent_is_named_with_the_reason():
    written = {"letter.txt": b"new", "outputs/empty": b"", "outputs/big": bytes(50_000_001), "notes/a": b"a"}
    written |= {"outputs/Q.txt": b"1", "outputs/q.txt": b"2"} | {f"outputs/{n}": b"x" for n in range(MAX_FILES)}
    files, notes = choose_outputs(written, [])
    assert [file.role for file in files] == ["sent"] * MAX_FILES + ["kept"]
    reasons = "empty: outputs/empty", "50 MB: outputs/big", "own: outputs/q.txt", "zip file: outputs/19", "/: notes/a"
    assert all(reason in note for reason, note in zip(reasons, notes[2:], strict=True))


def test_a_file_that_is_on_its_way_can_be_corrected_where_it_lies():
    files, _ = choose_outputs({"letter.txt": b"new"}, [File("letter.txt", b"old")])
    assert files == [File("letter.txt", b"new", overwrites=True)]


async def test_a_small_model_keeps_monty_and_gets_no_skills(world):
    make_small(world)
    world.model.script(python("import pandas"), "No.")
    async with world.app() as app:
        await ask(app, "Run python.")
    assert "Modules that work here" in get_last_result(world)
    assert "skill" not in get_descriptions(world)


# This stands for a kernel without Landlock: its first call fails with ENOSYS, here and in every child.
WITHOUT_LANDLOCK = """
import ctypes, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x50026), (6, 0, 0, 0x7FFF0000)]
code, libc = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps)), ctypes.CDLL(None)
assert not libc.prctl(38, 1, 0, 0, 0) and not libc.prctl(22, 2, struct.pack("HP", 4, ctypes.addressof(code)), 0, 0)
from askhop.features.python.sandbox import SandboxJob, run_job
print(run_job("landlock", SandboxJob(sys.argv.pop())).stop)
from bot.cli import main
main()
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="It takes Linux's backends away.")
async def test_with_no_backend_nothing_runs_unconfined_and_the_model_is_told_what_it_lacks(world):
    escape = f"open({str(world.folder / 'escaped')!r}, 'w').write('x')"
    world.model.script(python(escape, "6 * 7"), "It is 42.")
    command = [sys.executable, "-c", WITHOUT_LANDLOCK, "ask", "Go.", escape]
    done = await to_thread(subprocess.run, command, env=os.environ | {"PATH": ""}, capture_output=True, text=True)
    assert done.stdout.startswith("unconfinable\n") and "It is 42." in done.stdout, done
    assert not (world.folder / "escaped").exists()
    assert get_last_result(world) == "42"
    assert "no sandbox" in get_descriptions(world)["python"] and "skill" not in get_descriptions(world)


async def test_an_upload_that_no_reader_takes_is_kept_for_python_and_its_sender_is_told(world, sandbox):
    world.model.script(python("print(sum(open('probe.dat', 'rb').read()))"), "It sums to 14.")
    async with world.app() as app:
        result = await ask(app, "Add up its bytes.", write("probe.dat", bytes(99) + b"\x0e"))
    assert "Python can open it" in result.steps[0].text and "python tool" in world.model.prompts[0]
    assert get_last_result(world) == "14"
