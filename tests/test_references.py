"""The docs and config.toml keep in step with the code."""

import re
import tomllib
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from typer.main import get_command

import askhop
from askhop.settings import McpServer, Settings
from bot.cli import app
from bot.telegram.features import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]
MARKDOWN = MarkdownIt().enable("table")


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


def command_lines(command, line="askhop"):
    if not hasattr(command, "commands"):
        return [line]
    return [found for name, child in command.commands.items() for found in command_lines(child, f"{line} {name}")]


def links(page):
    inline = [child for token in MARKDOWN.parse(read(page)) for child in token.children or []]
    return [target for token in inline if (target := token.attrGet("href") or token.attrGet("src"))]


def anchors(page):
    """Of its headings, as GitHub makes them."""
    tokens = MARKDOWN.parse(read(page))
    headings = [tokens[i + 1].content for i, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


async def test_the_table_for_people_who_chat_has_each_command_and_strategy_once(world):
    listed = re.findall(r"^\| `/(\w+)", read("docs/chatting.md").partition("\n## Commands\n")[2], re.M)
    async with world.app() as opened:
        assert sorted(listed) == sorted([*COMMANDS, *opened.strategies])


def test_every_public_name_has_a_docstring_with_an_example():
    assert [name for name in askhop.__all__ if "Example:" not in (getattr(askhop, name).__doc__ or "")] == []


def test_config_toml_has_every_setting_at_its_default():
    defaults = Settings().model_dump(mode="json", exclude_none=True)
    # These two are empty by default, and stand in the file as comments.
    assert tomllib.loads(read("config.toml")) | {"models": {}, "mcp": {}} == defaults


def test_the_examples_in_config_toml_are_valid_once_uncommented():
    examples = tomllib.loads("\n".join(re.findall(r"^# (\[.+\]|\w+ = .+)$", read("config.toml"), re.M)))
    settings = Settings(**examples)
    assert settings.models and settings.mcp
    assert [name for name in McpServer.model_fields if f" {name} = " not in read("config.toml")] == []


def test_the_page_for_operators_has_every_terminal_command():
    page, lines = read("docs/running.md"), command_lines(get_command(app))
    assert "askhop history export" in lines
    assert [line for line in lines if not re.search(rf"{line}\b", page)] == []


@pytest.mark.parametrize("page", PAGES)
def test_relative_links_lead_to_a_file_and_its_heading(page):
    broken = []
    for link in links(page):
        address = urlsplit(link)
        if address.scheme or address.netloc:
            continue
        file = (ROOT / page).parent / unquote(address.path) if address.path else ROOT / page
        heading = unquote(address.fragment) if file.suffix == ".md" else ""
        if not file.exists() or (heading and heading not in anchors(file)):
            broken.append(link)
    assert broken == []
