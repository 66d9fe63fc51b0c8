"""The guided first run asks only for what is missing, checks each answer, and saves it in .env."""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib import invalidate_caches, metadata
from importlib.util import find_spec
from io import StringIO
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import platformdirs
import typer
from dotenv.parser import parse_stream

from askhop.core.translator import Failure, Translator
from askhop.models import local, weights
from askhop.models.discovery import OLLAMA_PORT
from askhop.models.probe import ToolsIgnored
from askhop.runtime.logs import redact
from askhop.settings import ModelSettings, Settings, load_settings, read_text, secret
from bot.terminal.doctor import check_model, check_telegram
from bot.terminal.screen import printable

TOKEN = "TELEGRAM_BOT_TOKEN"
# Small enough for a laptop, openly licensed, at home in many languages, and able to read photos.
LOCAL_MODEL, LOCAL_GIGABYTES = "Qwen/Qwen3.5-2B", 4.6

translate = Translator()

CPU_INDEX = "https://download.pytorch.org/whl/cpu"


def set_up(config: Path | None, settings: Settings, *, telegram: bool) -> Settings:
    """Return the settings once they have what the command needs. With no token, the person has chosen to chat here."""
    needs_token = telegram and not secret(TOKEN)
    if needs_token:
        _save(config, _set_up_token(settings))
    variable = settings.key_variable(settings.model.base_url)
    needs_key = not settings.model.local and settings.model.base_url.startswith("https://") and not secret(variable)
    if needs_key:
        _save(config, _set_up_model(settings, variable))
        settings = load_settings(config)
    elif needs_token and secret(TOKEN) and not settings.model.local:
        _save(config, _try_tools(settings, settings.model))
        settings = load_settings(config)
    # It is optional, so it is asked only along with something that is not.
    if (needs_token or needs_key) and "wikipedia" in settings.search.providers and not settings.search.contact:
        _save(config, _ask_contact())
        settings = load_settings(config)
    if local.list_local_models(settings) and not local.is_installed():
        _install()
    return settings


def _set_up_token(settings: Settings) -> dict[str, str]:
    _tell(translate("setup.botfather"))
    while token := _ask_secret(TOKEN, translate("setup.token")):
        try:
            _tell(asyncio.run(check_telegram(settings)))
            return {TOKEN: token}
        except Failure as failure:
            _tell(str(failure))
    if not typer.confirm(translate("setup.chat"), default=True, err=True):
        raise Failure("no_token")
    return {}


def _set_up_model(settings: Settings, variable: str) -> dict[str, str]:
    _tell(translate("setup.model"))
    # Someone who has named a server wants that one.
    if settings.model.base_url != ModelSettings().base_url:
        chosen = _set_up_key(
            settings, variable, translate("setup.other_key", host=urlsplit(settings.model.base_url).hostname)
        )
        chosen = chosen or _set_up_ollama(settings) or _set_up_local_model()
    else:
        chosen = (
            _set_up_ollama(settings)
            or _set_up_key(settings, variable, translate("setup.openai_key"))
            or _set_up_local_model()
        )
    if not chosen:
        raise Failure("no_model", variable=variable)
    return chosen


def _set_up_key(settings: Settings, variable: str, explanation: str) -> dict[str, str]:
    _tell(explanation)
    while key := _ask_secret(variable, translate("setup.key")):
        try:
            return {variable: key} | _check_model(settings, settings.model)
        except Failure as failure:
            _tell(str(failure))
    return {}


def _check_model(settings: Settings, model: ModelSettings) -> dict[str, str]:
    """Check a model, and return the variables to save for it.

    A running bot notices a server that refuses tools, but not one that ignores them, so that is recorded here.
    """
    try:
        _tell(asyncio.run(check_model(settings, model)))
    except ToolsIgnored as failure:
        _tell(str(failure))
        if model.tools == "auto":
            _tell(translate("setup.tools_off"))
            return {"ASKHOP_MODEL__TOOLS": "off"}
    return {}


def _try_tools(settings: Settings, model: ModelSettings) -> dict[str, str]:
    """Check a model that is already chosen. It stays chosen even if it is down or slow to load just now."""
    try:
        return _check_model(settings, model)
    except Failure as failure:
        _tell(str(failure))
        return {}


def _set_up_ollama(settings: Settings) -> dict[str, str]:
    names = None
    with suppress(httpx.HTTPError, httpx.InvalidURL, ValueError, TypeError, LookupError):
        url = ollama_url(os.environ.get("OLLAMA_HOST", ""))
        listed = httpx.get(f"{url}/models", timeout=3).json()["data"] or []
        names = [model["id"] for model in listed if "embed" not in model["id"]]
    if not names:
        if names is not None:
            _tell(translate("setup.ollama_empty"))
        return {}
    choices = dict(zip(map(str, range(1, len(names) + 1)), names, strict=True))
    _tell(
        "\n  ".join(
            [translate("setup.ollama"), *(f"{n}. {name}" for n, name in choices.items()), translate("setup.none")]
        )
    )
    while (number := typer.prompt(translate("setup.which"), default="1", err=True).strip()) != "0":
        if number in choices:
            model = settings.model.model_copy(update={"base_url": url, "name": choices[number]})
            return {"ASKHOP_MODEL__BASE_URL": url, "ASKHOP_MODEL__NAME": model.name} | _try_tools(settings, model)
    return {}


def ollama_url(host: str) -> str:
    """Read OLLAMA_HOST as Ollama does: the scheme, the host and the port are each optional."""
    has_scheme = "://" in host
    parts = urlsplit(host.strip() if has_scheme else f"http://{host.strip()}")
    name = "localhost" if parts.hostname in (None, "0.0.0.0", "::") else str(parts.hostname)
    port = f":{parts.port or OLLAMA_PORT}" if parts.port or not has_scheme else ""
    return f"{parts.scheme}://{f'[{name}]' if ':' in name else name}{port}{parts.path.rstrip('/')}/v1"


def _set_up_local_model() -> dict[str, str]:
    _tell(translate("setup.local", name=LOCAL_MODEL, gigabytes=LOCAL_GIGABYTES))
    if not typer.confirm(translate("setup.use_local"), default=True, err=True):
        return {}
    if not local.is_installed():
        _install()
    while True:
        name = typer.prompt(translate("setup.local_name"), default=LOCAL_MODEL, err=True).strip()
        try:
            if not weights.get_model_folder(name):
                weights.download(name)
            return {"ASKHOP_MODEL__LOCAL": "true", "ASKHOP_MODEL__NAME": name}
        except Failure as failure:
            _tell(f"{failure}\n{translate('setup.smaller')}")


def _ask_contact() -> dict[str, str]:
    _tell(translate("setup.wikipedia"))
    contact = typer.prompt(translate("setup.contact"), default="", show_default=False, err=True).strip()
    return {"ASKHOP_SEARCH__CONTACT": contact} if contact else {}


def _install() -> None:
    if typer.confirm(translate("setup.install", folder=sys.prefix), default=True, err=True):
        install_local_extra()
    local.require_extra()


def _ask_secret(variable: str, question: str) -> str:
    """Ask for a secret, and put it into the environment, where the checks look for it."""
    while True:
        answer: str = typer.prompt(question, default="", show_default=False, hide_input=True, err=True).strip()
        if answer.isascii() and answer.isprintable() and " " not in answer:
            os.environ[variable] = answer
            return answer
        _tell(translate("setup.garbled"))


def _save(config: Path | None, values: dict[str, str]) -> None:
    if values:
        write_env_file(file := find_env_file(config), values)
        _tell(translate("setup.saved", names=", ".join(values), file=file))


def _tell(text: str) -> None:
    print(printable(redact(text)), file=sys.stderr, flush=True)


def find_env_file(config: Path | None) -> Path:
    """Return the path of .env, which is beside the settings file or else in the platform's settings folder."""
    config = config or Path("config.toml")
    return (config.absolute().parent if config.is_file() else platformdirs.user_config_path("askhop")) / ".env"


def write_env_file(file: Path, values: dict[str, str]) -> None:
    """Set these variables, in the file and in this process. Other lines stay, and only its owner can read it."""
    bindings = parse_stream(StringIO(read_text(file) if file.is_file() else ""))
    kept = "".join(binding.original.string for binding in bindings if binding.key not in values).rstrip()
    lines = [kept, *(f"{name}={_quote(value)}" for name, value in values.items())]
    target = file.resolve()
    try:
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A temporary file is private from the start, and a full disk leaves the old one whole.
        with tempfile.NamedTemporaryFile(dir=target.parent, prefix=".env", delete=False) as new:
            new.write("".join(f"{line}\n" for line in lines if line).encode())
        Path(new.name).replace(target)
    except OSError as error:
        raise Failure("write", file=file, cause=error.strerror) from None
    os.environ.update(values)


def _quote(value: str) -> str:
    # Only where it must be, since `docker run --env-file` takes quotes as part of the value.
    if not set(value) & set(" #'\""):
        return value
    return "'{}'".format(value.replace("\\", "\\\\").replace("'", "\\'"))


def install_local_extra() -> None:
    # By its requirements, since askhop's own name is not ours on PyPI.
    lines = [line.partition(";") for line in metadata.requires("askhop") or []]
    wanted = [requirement.strip() for requirement, _, marker in lines if "local" in marker]
    if sys.platform == "linux" and not find_spec("torch") and not shutil.which("nvidia-smi"):
        # PyPI's build for Linux brings 3 GB of CUDA. If this index is out of reach, the next step takes that one.
        _run_pip("--index-url", CPU_INDEX, "torch", "torchvision")
    if not wanted or not _run_pip(*wanted):
        raise Failure("no_extra", extra="local")
    invalidate_caches()


def _run_pip(*arguments: str) -> bool:
    # Environments that uv makes have no pip.
    if not find_spec("pip") and (uv := shutil.which("uv")):
        command = [uv, "pip", "install", "--python", sys.executable]
    else:
        command = [sys.executable, "-m", "pip", "install", "--disable-pip-version-check", "--retries", "2"]
    return subprocess.call([*command, *arguments], stdout=sys.stderr) == 0
