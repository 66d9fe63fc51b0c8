import subprocess
import sys

import pytest

SCRIPT = """
import asyncio, sys
from askhop.app import open_app
from askhop.settings import Settings
async def main():
    async with open_app(Settings(data_dir=sys.argv[1], model={"base_url": "http://127.0.0.1:1/v1"})):
        print({"ddgs", "numpy", "pydantic_monty", "mcp", "jsonschema"} & set(sys.modules))
asyncio.run(main())
"""


@pytest.mark.slow
def test_opening_the_app_imports_no_library_that_only_a_tool_needs(tmp_path):
    assert subprocess.check_output([sys.executable, "-c", SCRIPT, tmp_path], text=True).strip() == "set()"


@pytest.mark.slow
def test_the_commands_on_stored_data_load_no_model_client():
    script = "import sys, bot.terminal.maintenance, askhop.models.local_model; print('openai' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
