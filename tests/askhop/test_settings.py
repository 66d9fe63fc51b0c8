import os
import sys
from pathlib import Path
from unittest import mock

import pytest

from askhop.core.translator import Failure
from askhop.settings import load_settings, secret

xdg = pytest.mark.skipif(sys.platform != "linux", reason="XDG variables place the folders on Linux")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folders = {name: str(tmp_path / name) for name in ("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")}
    # A .env file adds variables that monkeypatch would not take away again.
    with mock.patch.dict(os.environ, folders, clear=True):
        yield


def write(name, text, encoding="utf-8"):
    file = Path(name)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode(encoding))
    return file


def complaint(file=None):
    with pytest.raises(Failure) as caught:
        load_settings(file)
    return str(caught.value)


@xdg
def test_without_a_file_data_goes_in_the_platforms_folder(tmp_path):
    settings = load_settings()
    assert settings.data_dir == tmp_path / "XDG_DATA_HOME/askhop"
    assert settings.telegram.allowed_users == []


def test_paths_start_at_the_file(tmp_path):
    assert load_settings(write("etc/empty.toml", "")).data_dir == tmp_path / "etc/data"
    settings = load_settings(write("etc/bot.toml", 'data_dir = "~/kept"'))
    assert settings.data_dir == tmp_path / "HOME/kept"
    assert settings.path("examples.txt") == tmp_path / "etc/examples.txt"


def test_without_a_file_a_relative_data_dir_starts_here(tmp_path):
    os.environ["ASKHOP_DATA_DIR"] = "kept"
    assert load_settings().data_dir == tmp_path / "kept"


@xdg
def test_a_named_file_beats_the_one_here_which_beats_the_platforms():
    for name in ("XDG_CONFIG_HOME/askhop/config.toml", "config.toml"):
        write(name, f'model.name = "{name}"')
        assert load_settings().model.name == name
    assert load_settings(write("named.toml", 'model.name = "named"')).model.name == "named"


def test_the_environment_beats_dotenv_which_beats_the_file_key_by_key():
    file = write("etc/config.toml", '[model]\nname = "file"\ntimeout = 1\nanswer_tokens = 1')
    write("etc/.env", "ASKHOP_MODEL__NAME=dotenv\nASKHOP_MODEL__TIMEOUT=2")
    os.environ["ASKHOP_MODEL__NAME"] = "environment"
    model = load_settings(file).model
    assert (model.name, model.timeout, model.answer_tokens) == ("environment", 2, 1)


def test_openais_variable_for_the_address_beats_the_default_but_not_our_own():
    write("config.toml", 'model.base_url = "https://api.openai.com/v1"')
    os.environ["OPENAI_BASE_URL"] = "http://openai.test/v1/"
    assert load_settings().model.base_url == "http://openai.test/v1"
    os.environ["ASKHOP_MODEL__BASE_URL"] = "http://own.test"
    assert load_settings().model.base_url == "http://own.test"


@pytest.mark.parametrize("key", ["", "OUR_KEY"])
def test_openais_variable_takes_neither_prompts_nor_a_key_from_a_chosen_server(key):
    write("config.toml", f'[model]\nbase_url = "http://file.test"\napi_key_variable = "{key}"')
    os.environ["OPENAI_BASE_URL"] = "http://openai.test"
    assert load_settings().model.base_url == "http://file.test"


@pytest.mark.parametrize("value", ["12, @Ann,", '[12, "@Ann"]'])
def test_a_list_in_the_environment_is_commas_or_json(value):
    os.environ["ASKHOP_TELEGRAM__ALLOWED_USERS"] = value
    assert load_settings().telegram.allowed_users == ["12", "@ann"]


def test_one_user_needs_no_list():
    write("config.toml", "telegram.allowed_users = 12")
    assert load_settings().telegram.allowed_users == ["12"]
    os.environ["ASKHOP_TELEGRAM__ALLOWED_USERS"] = "34"
    assert load_settings().telegram.allowed_users == ["34"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_are_read_as_windows_saves_them(encoding):
    write("config.toml", '[search]\r\ncontact = "Zoë 北京"\r\n', encoding)
    write(".env", 'OPENAI_API_KEY="a key "\r\n', encoding)
    assert (load_settings().search.contact, secret("OPENAI_API_KEY")) == ("Zoë 北京", "a key")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('model.nmae = "x"', "Did you mean model.name?"),
        ('modle.name = "x"', "Did you mean model"),
        ('base_url = "x"', "Did you mean model.base_url?"),
        ("zzz = 1", "There is no setting zzz."),
        ("_env_file = 1", "There is no setting _env_file."),
        ('model = "x"', "setting model is wrong"),
        ("model.timeout = -1", "model.timeout is wrong"),
        ('model.base_url = "localhost:11434"', "starts with http://"),
        ('model.base_url = "http://localhost:port"', "model.base_url is wrong"),
        ('telegram.display = "loud"', "'compact'"),
        ('telegram.allowed_users = ["ann"]', "telegram.allowed_users is wrong"),
        ('search.providers = ["searxng"]', "searxng_url"),
        ('mcp.files.tools = ["read"]', "mcp.files is wrong"),
        ("[model\n", "line 1"),
    ],
)
def test_a_mistake_in_the_file_is_named(text, words):
    assert words in complaint(write("config.toml", text))


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("ASKHOP_MODEL__NMAE", "x", "Did you mean model.name?"),
        ("ASKHOP_MODLE__NAME", "x", "Did you mean model.name?"),
        ("ASKHOP_BUDGET__CALLS", "many", "budget.calls is wrong"),
        ("ASKHOP_TELEGRAM__ALLOWED_USERS", "[1,", "telegram.allowed_users is wrong"),
        ("ASKHOP_MODEL__EXTRA", "{", "model.extra is wrong"),
        ("ASKHOP_MODEL_NAME", "x", "Did you mean model.name?"),
        ("ASKHOP_DATADIR", "x", "Did you mean data_dir?"),
        ("ASKHOP_MODEL", "small", "model"),
    ],
)
def test_a_mistake_in_the_environment_is_named(name, value, words):
    os.environ[name] = value
    assert words in complaint()


@pytest.mark.parametrize("key", ["telegram.token", "model.api_key", "TELEGRAM_BOT_TOKEN"])
def test_a_secret_in_the_file_is_sent_to_dotenv_and_not_repeated(key):
    said = complaint(write("config.toml", f'{key} = "hunter2"'))
    assert ".env" in said and "hunter2" not in said


def test_a_file_that_cannot_be_read_is_named():
    Path("binary.toml").write_bytes(bytes(range(256)) * 4)
    for name in ("missing.toml", "binary.toml", "."):
        assert complaint(Path(name)).startswith(f"Cannot read {name}: ")


@pytest.mark.parametrize("password", ["Se@cret99", "42/cret99", "/cret99", "a#cret99", "a?cret99"])
def test_a_password_that_would_pass_for_a_host_is_refused_and_not_shown(password):
    said = complaint(write("config.toml", f'database_url = "postgresql://askhop:{password}@127.0.0.1/askhop"'))
    assert "PGPASSWORD" in said and "cret99" not in said


@pytest.mark.parametrize(
    ("name", "line", "cause"),
    [
        ("config.toml", r'data_dir = "D:\bot\new"', "line 2 has a backslash"),
        ("config.toml", r'data_dir = "C:\Users\ann"', "line 2 has a backslash"),
        ("config.toml", r'data_dir = "kept\new"', "line 2 has a backslash"),
        ("config.toml", "data_dir = “kept”", "line 2 has curly quotes"),
        ("config.toml", "memory.automatic = True", "line 2 needs true or false"),
        ("config.toml", "data_dir = kept", "line 2 has text that is not in quotes"),
        ("config.toml", 'data_dir =\u00a0"kept"', "line 2 has a no-break"),
        ("config.toml", "```toml", "line 2 is a Markdown code fence"),
        ("config.toml", "memory.automatic = true\nmemory.automatic = true", "Cannot overwrite"),
        (".env", r'ASKHOP_DATA_DIR="D:\bot\new"', "line 2 has a backslash"),
        (".env", "OPENAI_API_KEY=“sk-1”", "line 2 has curly quotes"),
    ],
)
def test_a_slip_is_named_with_its_line(name, line, cause):
    write(name, f"# Mine\n{line}")
    assert cause in complaint()


@pytest.mark.parametrize("value", [r"'D:\bot\new'", r'"D:\\bot\\new"'])
def test_a_windows_path_may_be_literal_or_escaped(value):
    write("config.toml", f'# data_dir = "C:\\old"\ndata_dir = {value}\nmodel.name = "“big”"')
    assert str(load_settings().data_dir).endswith(r"D:\bot\new")
