import io
import re

import docx
import openpyxl
import pytest

from askhop.core.translator import Failure
from askhop.features.python.sandbox import SandboxJob, run_job
from askhop.features.skills.skill_files import load_skills
from askhop.settings import Settings
from tests.askhop.features.documents.test_uploads import ask
from tests.askhop.features.python.conftest import sandbox  # noqa: F401
from tests.askhop.features.python.test_python_tool import get_descriptions, python
from tests.bot.conftest import tool_results
from tests.servers.model import Calls

INVOICE = "---\nname: invoice\ndescription: >\n  Billing a client,\n  our way.\nlicense: MIT\n---\nUse the template.\n"


def write_skill(folder, text, **files):
    (folder / "invoice" / "scripts").mkdir(parents=True)
    for name, content in {"SKILL.md": text, **files}.items():
        (folder / "invoice" / name).write_text(content)
    return Settings(extend={"skills": [str(folder)]})


def get_examples(name):
    [skill] = [skill for skill in load_skills(Settings(), with_bundled=True) if skill.name == name]
    return re.findall(r"```python\n(.*?)```", skill.instructions, re.S)


@pytest.mark.usefixtures("sandbox")
async def test_the_model_sees_descriptions_loads_a_skill_and_runs_its_script(world):
    write_skill(world.folder / "mine", INVOICE, **{"scripts/vat.py": "print(120)", ".env": "KEY=1"})
    world.configure(extend={"skills": ["mine"]})
    run = python("import os, runpy\nrunpy.run_path('skills/invoice/scripts/vat.py')\nos.listdir('skills/invoice')")
    world.model.script(Calls(("skill", {"name": "invoice"}), ("skill", {"name": "bill"})), run, "Done.")
    async with world.app() as app:
        result = await ask(app, "Bill them.")
    assert get_descriptions(world)["skill"].endswith("\n- invoice: Billing a client, our way.")
    loaded, unknown, ran = tool_results(world.model.requests[-1])
    assert loaded.startswith("Use the template.") and loaded.endswith("\nskills/invoice/scripts/vat.py")
    assert unknown.endswith("chart, pdf, slides, spreadsheet, word, invoice.")
    assert ran == "120\n['scripts']"
    assert (result.steps[0].kind, result.steps[0].text, result.steps[0].result) == ("skill", "invoice", "")


def test_a_skill_as_notepad_saves_it_reads_the_same_and_may_be_named_by_its_own_folder(tmp_path):
    plain = load_skills(write_skill(tmp_path / "a", INVOICE), with_bundled=False)
    write_skill(tmp_path / "b", "\ufeff" + INVOICE.replace("\n", "\r\n"))
    assert load_skills(Settings(extend={"skills": [str(tmp_path / "b/invoice")]}), with_bundled=False) == plain


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("Use the template.", "skill_fields"),
        ("---\nname: invoice\n---\n", "skill_fields"),
        ("---\nname: ../up\ndescription: Bills.\n---\n", "skill_fields"),
        ("---\nname: invoice\ndescription: [Bills\n---\n", "skill_yaml"),
    ],
)
def test_a_faulty_skill_stops_the_start_and_is_named(tmp_path, text, key):
    with pytest.raises(Failure, match=r"invoice.SKILL\.md") as caught:
        load_skills(write_skill(tmp_path, text), with_bundled=False)
    assert caught.value.key == key


def test_a_folder_without_skills_stops_the_start():
    with pytest.raises(Failure, match="nowhere"):
        load_skills(Settings(extend={"skills": ["nowhere"]}), with_bundled=False)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["chart", "pdf", "slides", "spreadsheet", "word"])
def test_the_example_in_each_of_our_skills_makes_its_file(sandbox, name):  # noqa: F811
    run = run_job(sandbox, SandboxJob(get_examples(name)[0], seconds=120))
    [made] = [data for path, data in run.files.items() if path.startswith("outputs/")]
    assert "Warning" not in run.printed
    if name == "spreadsheet":
        totals = [openpyxl.load_workbook(io.BytesIO(made), data_only=saved).active["B4"].value for saved in (0, 1)]
        assert totals == ["=SUM(B2:B3)", 1220.5]


@pytest.mark.slow
def test_cleaned_rows_keep_text_as_text_and_have_room_for_dates(sandbox):  # noqa: F811
    run = run_job(sandbox, SandboxJob(get_examples("spreadsheet")[1], seconds=120))
    sheet = openpyxl.load_workbook(io.BytesIO(run.files["outputs/clean.xlsx"])).active
    assert (sheet["A2"].value, sheet["A2"].data_type, sheet["B2"].number_format) == ("=Ann", "s", "yyyy-mm-dd")
    assert sheet.column_dimensions["B"].width >= 10


def test_the_word_skill_replaces_across_runs_and_in_tables_and_headers_and_keeps_bold():
    exec(get_examples("word")[1], example := {})
    doc = docx.Document()
    line = doc.add_paragraph("I ")
    line.add_run("lead te").bold = True
    line.add_run("h team and teh shop.")
    doc.add_table(1, 1).cell(0, 0).text = doc.sections[0].header.paragraphs[0].text = "teh end"
    assert example["replace"](doc, "teh", "the") == 4
    assert [(run.text, run.bold) for run in line.runs] == [
        ("I ", None),
        ("lead the", True),
        (" team and the shop.", None),
    ]
    assert doc.tables[0].cell(0, 0).text == doc.sections[0].header.paragraphs[0].text == "the end"
