"""These tests check that what a model writes into a CSV or TSV file stays text in a spreadsheet."""

import pytest

from askhop.features.documents.write_tool import MARKED_AS_TEXT
from tests.bot.conftest import answer_to, running, tool_results
from tests.servers.model import Calls

FIGURES = 'a,-3.20,+7,-1e5,"-1,200.50",-$4,-5%,-,--,a=b,x@y.org,"Buy:\n- tea, jam"\r\nb;-3,20 €;-1 200\n'
FILES = {
    "start.csv": ("\ufeff=1+1,@SUM(A1),+A1,-2+3\n-A1, =B1", "'=1+1,'@SUM(A1),'+A1,'-2+3\n'-A1,' =B1"),
    "quoted.CSV": ('"=T(""a,b"")",""=1,"-1"+A1', '"\'=T(""a,b"")","\'"=1,"\'-1"+A1'),
    "semicolons.csv": ('a;=1+1\nb,"c;=2+2"', "a;'=1+1\nb,\"c;'=2+2\""),
    "tabs.tsv": ("a,=b\t=1+1\t-1,5\t-1,5+A1", "a,=b\t'=1+1\t-1,5\t'-1,5+A1"),
    "again.csv": ("'=1+1,a", "'=1+1,a"),
    "figures.csv": (FIGURES, FIGURES),
    "notes.md": ("=1+1\n- tea", "=1+1\n- tea"),
}


@pytest.mark.parametrize("names", [list(FILES)[:4], list(FILES)[4:]], ids=["marked", "left alone"])
async def test_formulas_become_text_and_figures_stay_figures(world, names):
    world.model.script(Calls(*(("write", {"name": name, "text": FILES[name][0]}) for name in names)), "Done.")
    async with running(world) as telegram:
        await answer_to(telegram, "Send the files")
        sent = dict(message.document for message in telegram.messages if message.document)
    assert {name: data.decode("utf-8-sig") for name, data in sent.items()} == {name: FILES[name][1] for name in names}
    told = [MARKED_AS_TEXT in result for result in tool_results(world.model.requests[-1])]
    assert told == [FILES[name][0] != FILES[name][1] for name in names]


async def test_the_model_is_told_to_open_a_file_before_it_rewrites_it(world):
    async with running(world) as telegram:
        await answer_to(telegram, "Add coffee to my list")
    tools = {tool["function"]["name"]: tool["function"]["description"] for tool in world.model.requests[0]["tools"]}
    assert "open the file with the document tool first" in tools["write"] and "document" in tools
