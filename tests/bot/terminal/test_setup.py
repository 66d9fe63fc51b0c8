"""These tests go through the first run as a person does, with the real command on a terminal."""

import asyncio
import os
import pty
import re
import sys
import termios
from contextlib import asynccontextmanager, suppress
from io import StringIO
from pathlib import Path

import pytest
from aiohttp import web
from dotenv import dotenv_values

from askhop.models.providers import PROVIDERS
from askhop.settings import load_settings
from bot.terminal.setup import find_env_file, ollama_url, set_up, write_env_file
from tests.askhop.features.web.test_reader import tls_contexts
from tests.askhop.models.test_providers import stand_in_for
from tests.bot.conftest import answer_to, command, running
from tests.bot.web.conftest import Client, find_free_port
from tests.servers.model import Error, ModelServer
from tests.servers.telegram import TOKEN

pytestmark = pytest.mark.slow


class Terminal:
    def __init__(self, world, keyboard):
        self.world, self.keyboard, self.screen, self.seen = world, keyboard, "", 0

    def read(self):
        with suppress(OSError):
            self.screen += os.read(self.keyboard, 65536).decode(errors="replace")

    async def expect(self, words):
        try:
            await self.world.until(lambda: words in self.screen[self.seen :], 60)
        except AssertionError:
            pytest.fail(f"No {words!r} in:\n{self.screen}")
        self.seen = self.screen.index(words, self.seen) + len(words)

    async def answer(self, question, typed=""):
        await self.expect(question)
        if "hidden" in question:
            # What is typed before the echo goes off is thrown away.
            await self.world.until(lambda: not termios.tcgetattr(self.keyboard)[3] & termios.ECHO)
        os.write(self.keyboard, f"{typed}\n".encode())


@asynccontextmanager
async def on_terminal(world, *arguments):
    keyboard, device = pty.openpty()
    terminal, program = Terminal(world, keyboard), Path(sys.executable).with_name("askhop")
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), device)
    terminal.process = await asyncio.create_subprocess_exec(program, *arguments, **streams, start_new_session=True)
    asyncio.get_running_loop().add_reader(keyboard, terminal.read)
    try:
        yield terminal
    finally:
        with suppress(ProcessLookupError):
            terminal.process.kill()
        await terminal.process.wait()
        asyncio.get_running_loop().remove_reader(keyboard)
        os.close(keyboard)
        os.close(device)


@asynccontextmanager
async def over_https(app, folder):
    """Only servers on HTTPS are taken to need a key."""
    context, _ = tls_contexts("localhost", folder)
    os.environ["SSL_CERT_FILE"] = str(folder / "site.pem")
    runner = web.AppRunner(app, shutdown_timeout=0.05)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=context).start()
        yield f"https://localhost:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


@pytest.fixture
def newcomer(world):
    """Start with no token, no key and no Ollama: what answers at OLLAMA_HOST is something else."""
    del os.environ["TELEGRAM_BOT_TOKEN"]
    world.ollama = world.sections["model"].pop("base_url").removesuffix("/v1")
    world.configure()
    os.environ.update(OLLAMA_HOST=world.sections["search"]["searxng_url"], TERM="dumb")
    return world


async def test_a_token_and_an_ollama_model_are_checked_saved_and_used(newcomer):
    os.environ["OLLAMA_HOST"] = newcomer.ollama.removeprefix("http://")
    newcomer.model.models = ["small:1b", "nomic-embed-text", "large:9b"]
    dotenv = newcomer.folder / ".env"
    dotenv.write_text("# Mine\nTELEGRAM_BOT_TOKEN=\nWOLFRAM_APP_ID=kept")
    async with on_terminal(newcomer) as terminal:
        await terminal.expect("BotFather")
        await terminal.answer("hidden", "123456:wrong")
        await terminal.expect("Telegram refused")
        await terminal.answer("hidden", f"Your token is {TOKEN}")
        await terminal.expect("Paste it alone")
        await terminal.answer("hidden", f" {TOKEN} ")
        await terminal.expect("@ourbot")
        await terminal.answer("Which one? [6]")
        await terminal.answer("Which one?", "7")
        await terminal.answer("Which one?", "2")
        await terminal.expect("daily_tokens_per_user")
        await terminal.expect("only while this program runs")
        await terminal.expect("askhop is running")
        await answer_to(newcomer.telegram, "Hello?")
    assert newcomer.model.requests[0]["model"] == "large:9b"
    assert TOKEN not in terminal.screen and "embed" not in terminal.screen
    assert dotenv.read_text().startswith(f"# Mine\nWOLFRAM_APP_ID=kept\nTELEGRAM_BOT_TOKEN={TOKEN}\n")
    assert dotenv.stat().st_mode & 0o777 == 0o600
    assert (await command("ask", "Again?"))[:2] == (0, "OK.\n")


async def test_with_no_token_the_web_page_is_offered(world):
    del os.environ["TELEGRAM_BOT_TOKEN"]
    world.configure(http={"port": (port := find_free_port())})
    world.model.script("Hello from the model.")
    async with on_terminal(world, "run") as terminal, Client(f"http://127.0.0.1:{port}") as client:
        await terminal.answer("hidden")
        await terminal.answer("in your browser")
        await terminal.expect("Ctrl-C")
        await client.get(re.search(r"/sign-in/\w+", terminal.screen)[0])
        assert "Hello from the model." in (await client.wait(await client.ask("Hello?"))).text
    assert not (world.folder / ".env").exists()


async def test_with_no_key_and_no_ollama_a_local_model_is_offered_and_no_means_no(newcomer):
    async with on_terminal(newcomer, "ask", "Hello?") as terminal:
        await terminal.answer("Which one? [1]", "8")
        await terminal.expect("GB")
        await terminal.answer("Use a model on this machine?", "n")
        await terminal.answer("Which one?", "0")
        await terminal.expect("askhop needs a model: set OPENAI_API_KEY")
        assert await terminal.process.wait() == 1
    assert "BotFather" not in terminal.screen
    assert not (newcomer.folder / ".env").exists()


async def test_a_key_is_checked_before_it_is_saved(newcomer):
    server = ModelServer()
    server.key = "the-right-key"
    async with over_https(server.app, newcomer.folder) as url:
        newcomer.configure(model={"base_url": f"{url}/v1", "api_key_variable": "OWN_KEY"})
        async with on_terminal(newcomer, "ask", "Hello?") as terminal:
            await terminal.answer("hidden", "the-wrong-key")
            await terminal.expect("refused the API key")
            assert not (newcomer.folder / ".env").exists()
            await terminal.answer("hidden", "the-right-key")
            assert await terminal.process.wait() == 0
    assert dotenv_values(newcomer.folder / ".env") == {"OWN_KEY": "the-right-key"}
    assert "-key" not in terminal.screen


@pytest.fixture
def go_through(newcomer, monkeypatch, capsys):
    """Give a function that answers the first run in this process, and returns what was shown and what was saved."""

    async def answer(typed, *secrets):
        pasted = iter(secrets)
        monkeypatch.setattr("getpass.getpass", lambda *_, **__: next(pasted))
        monkeypatch.setattr("sys.stdin", StringIO(typed))
        await asyncio.to_thread(set_up, newcomer.file, load_settings(newcomer.file), telegram=False)
        return capsys.readouterr().err, dotenv_values(newcomer.folder / ".env")

    for key, provider in PROVIDERS.items():
        monkeypatch.delenv(provider.key_variable, raising=False)
        stand_in_for(monkeypatch, key, newcomer.sections["search"]["searxng_url"].replace("127.0.0.1", "localhost"))
    newcomer.model.key = "the-right-key"
    return answer


@pytest.mark.parametrize("key", PROVIDERS)
async def test_each_provider_gets_its_own_key_and_model(newcomer, go_through, monkeypatch, key):
    stand_in_for(monkeypatch, key, f"{newcomer.ollama}/v1")
    shown, saved = await go_through(f"{[*PROVIDERS].index(key) + 1}\n", "the-right-key")
    assert saved[PROVIDERS[key].key_variable] == "the-right-key" and "3,000,000 tokens a day" in shown
    os.environ["TELEGRAM_BOT_TOKEN"] = TOKEN
    async with running(newcomer) as telegram:
        assert (await answer_to(telegram, "Hello?")).text.startswith("OK.")
    assert {body["model"] for body in newcomer.model.requests} == {PROVIDERS[key].model}


async def test_a_key_in_the_environment_is_found_and_not_copied(newcomer, go_through, monkeypatch):
    stand_in_for(monkeypatch, "anthropic", f"{newcomer.ollama}/v1")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the-right-key")
    shown, saved = await go_through("\n")
    assert "(found ANTHROPIC_API_KEY)" in shown
    assert saved["ASKHOP_MODEL__API_KEY_VARIABLE"] == "ANTHROPIC_API_KEY" and "ANTHROPIC_API_KEY" not in saved


async def test_no_credit_is_explained_and_the_key_is_not_asked_for_again(newcomer, go_through, monkeypatch):
    stand_in_for(monkeypatch, "openai", f"{newcomer.ollama}/v1")
    newcomer.model.script(Error(429, {"error": {"code": "insufficient_quota"}}))
    shown, saved = await go_through("1\ny\n", "the-right-key")
    assert "is not API credit" in shown and PROVIDERS["openai"].billing_url in shown
    assert saved["OPENAI_API_KEY"] == "the-right-key"


async def test_another_server_is_asked_only_for_what_was_wrong(newcomer, go_through):
    newcomer.model.script(Error(404, "model 'typo' not found"))
    shown, saved = await go_through(f"7\nno address\n7\n{newcomer.ollama}/v1\ntypo\nours\n", "", "the-right-key")
    assert "starts with http" in shown
    assert (saved["ASKHOP_MODEL__NAME"], saved["MODEL_API_KEY"]) == ("ours", "the-right-key")


@pytest.mark.parametrize("contact", ["me@example.org", ""])
def test_the_first_run_asks_for_a_contact_for_wikipedia(monkeypatch, tmp_path, contact):
    (config := tmp_path / "config.toml").touch()
    os.environ["OPENAI_API_KEY"] = "key"
    monkeypatch.setattr("getpass.getpass", lambda *_, **__: "")
    monkeypatch.setattr("sys.stdin", StringIO(f"y\n{contact}\n"))
    assert set_up(config, load_settings(config), telegram=True).search.contact == contact
    assert dotenv_values(tmp_path / ".env") == ({"ASKHOP_SEARCH__CONTACT": contact} if contact else {})


async def test_a_server_that_ignores_tools_is_found_out_and_the_finding_saved(world):
    del os.environ["TELEGRAM_BOT_TOKEN"]
    os.environ["TERM"] = "dumb"
    world.model.ignores_tools = True
    async with on_terminal(world, "run") as terminal:
        await terminal.answer("hidden", TOKEN)
        await terminal.expect("ignores tools")
        await terminal.expect("askhop is running")
    assert dotenv_values(world.folder / ".env")["ASKHOP_MODEL__TOOLS"] == "off"
    assert load_settings(world.file).model.tools == "off"


def test_nothing_is_asked_of_someone_who_has_a_token_and_a_key(capsys):
    os.environ.update(TELEGRAM_BOT_TOKEN=TOKEN, OPENAI_API_KEY="key", OLLAMA_HOST="no port:at all")
    settings = load_settings()
    assert set_up(None, settings, telegram=True) is settings
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("location", [None, "config.toml", "elsewhere/own.toml"])
def test_what_is_saved_is_found_at_the_next_start(tmp_path, location):
    config = Path(location) if location and "/" in location else None
    if location:
        (tmp_path / location).parent.mkdir(exist_ok=True)
        (tmp_path / location).touch()
    write_env_file(find_env_file(config), {"ASKHOP_MODEL__NAME": (name := r"C:\Ada's models #1")})
    del os.environ["ASKHOP_MODEL__NAME"]
    assert load_settings(config).model.name == name


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://localhost:11434/v1"),
        ("0.0.0.0", "http://localhost:11434/v1"),
        (":9000", "http://localhost:9000/v1"),
        ("[::1]:9000", "http://[::1]:9000/v1"),
        ("https://example.org/ollama/", "https://example.org/ollama/v1"),
    ],
)
def test_ollama_host_is_read_in_all_its_forms(host, url):
    assert ollama_url(host) == url
