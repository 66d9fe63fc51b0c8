"""The guided first run asks only for what is missing, checks each answer, and saves it in .env."""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from importlib import invalidate_caches, metadata
from importlib.util import find_spec
from io import StringIO
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import httpx
import platformdirs
import typer
from dotenv.parser import parse_stream
from pydantic import ValidationError

from askhop.core.strings import printable
from askhop.core.translator import Failure, Translator
from askhop.models import local_model, weights
from askhop.models.discovery import OLLAMA_PORT
from askhop.models.probe import ToolsIgnored
from askhop.models.providers import PROVIDERS, Provider, identify_provider
from askhop.runtime.logs import redact
from askhop.settings import ModelSettings, Settings, load_settings, read_text, secret
from bot.terminal.doctor import check_model, check_telegram

TOKEN = "TELEGRAM_BOT_TOKEN"
OTHER_SERVER_KEY = "MODEL_API_KEY"
# Small enough for a laptop, openly licensed, at home in many languages, and able to read photos.
LOCAL_MODEL, LOCAL_GIGABYTES = "Qwen/Qwen3.5-2B", 4.6

translate = Translator()

CPU_INDEX = "https://download.pytorch.org/whl/cpu"


def set_up(config: Path | None, settings: Settings, *, telegram: bool) -> Settings:
    """Return the settings once they have what the command needs. With no token, the person has chosen the web page."""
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
    if local_model.list_local_models(settings) and not local_model.is_installed():
        _install()
    if needs_key or (needs_token and secret(TOKEN)):
        cap = settings.limits.daily_tokens_per_user
        _tell(translate("setup.cap" if cap else "setup.no_cap", tokens=cap))
        if telegram and secret(TOKEN):
            _tell(translate("setup.keep_running"))
    return settings


def _set_up_token(settings: Settings) -> dict[str, str]:
    _tell(translate("setup.botfather"))
    while token := _ask_secret(TOKEN, translate("setup.token")):
        try:
            _tell(asyncio.run(check_telegram(settings)))
            return {TOKEN: token}
        except Failure as failure:
            _tell(str(failure))
    _offer_web_page()
    return {}


def _offer_web_page() -> None:
    if not typer.confirm(translate("setup.web"), default=True, err=True):
        raise Failure("no_token")


def _set_up_model(settings: Settings, variable: str) -> dict[str, str]:
    """Return the variables to save for the model that the person chooses. A failed choice leads back to the list."""
    chosen: dict[str, str] = {}
    # Someone who has named a server wants that one.
    if settings.model.base_url != ModelSettings().base_url:
        _tell(translate("setup.other_key", host=urlsplit(settings.model.base_url).hostname))
        chosen = _set_up_server(settings, settings.model.base_url, settings.model.name, variable)
    while not chosen:
        offers = _list_offers(settings)
        at_hand = next((i for i, offer in enumerate(offers) if offer.is_at_hand), 0)
        index = _choose(translate("setup.model"), [offer.label for offer in offers], at_hand)
        if index is None:
            raise Failure("no_model", variable=variable)
        chosen = offers[index].set_up()
    return chosen


class _Offer(NamedTuple):
    label: str
    set_up: Callable[[], dict[str, str]]
    is_at_hand: bool = False


def _list_offers(settings: Settings) -> list[_Offer]:
    offers = []
    for provider in PROVIDERS.values():
        is_found = bool(secret(provider.key_variable))
        # A name in the settings is meant for the server in the settings.
        name = settings.model.name if provider.base_url == settings.model.base_url else provider.model
        key = "setup.offer_found" if is_found else "setup.offer"
        label = translate(key, provider=provider.name, model=name, variable=provider.key_variable)
        offers.append(_Offer(label, partial(_set_up_provider, settings, provider, name), is_found))
    has_ollama = bool(_list_ollama_models())
    ollama = translate("setup.offer_ollama_found" if has_ollama else "setup.offer_ollama")
    return [
        *offers,
        _Offer(ollama, partial(_set_up_ollama, settings), has_ollama),
        _Offer(translate("setup.offer_other"), partial(_set_up_other_server, settings)),
        _Offer(translate("setup.offer_local"), _set_up_local_model),
    ]


def _choose(heading: str, labels: Sequence[str], default: int = 0) -> int | None:
    """Return the index of the label that the person picks, or None if they pick none."""
    _tell("\n  ".join([heading, *(f"{n}. {label}" for n, label in enumerate(labels, 1)), translate("setup.none")]))
    while True:
        number = typer.prompt(translate("setup.which"), default=default + 1, err=True)
        if 0 <= number <= len(labels):
            return number - 1 if number else None


def _set_up_provider(settings: Settings, provider: Provider, name: str) -> dict[str, str]:
    if not secret(provider.key_variable):
        _tell(translate("setup.get_key", url=provider.keys_url))
    return _set_up_server(settings, provider.base_url, name, provider.key_variable)


def _set_up_other_server(settings: Settings) -> dict[str, str]:
    try:
        url = ModelSettings(base_url=typer.prompt(translate("setup.address"), err=True)).base_url
    except ValidationError:
        _tell(translate("setting.url"))
        return {}
    name = _ask_model_name()
    return _set_up_server(settings, url, name, OTHER_SERVER_KEY) if name else {}


def _set_up_server(settings: Settings, url: str, name: str, variable: str) -> dict[str, str]:
    """Check a model with the key that is found or pasted. After a failure, ask only for what was wrong."""
    pasted = "" if secret(variable) else _ask_secret(variable, translate("setup.key"))
    while secret(variable) or url.startswith("http://"):
        model = settings.model.model_copy(update={"base_url": url, "name": name, "api_key_variable": variable})
        try:
            return (
                ({variable: pasted} if pasted else {}) | _list_changes(settings, model) | _check_model(settings, model)
            )
        except Failure as failure:
            _tell(_explain(failure, url))
            if failure.key == "model_key":
                pasted = _ask_secret(variable, translate("setup.key"))
                if not pasted:
                    break
            elif failure.key == "model_unknown":
                name = _ask_model_name()
                if not name:
                    break
            elif not typer.confirm(translate("setup.again"), default=True, err=True):
                break
    if pasted:  # It was never saved, so it must not pass for a key that was found.
        del os.environ[variable]
    return {}


def _ask_model_name() -> str:
    return str(typer.prompt(translate("setup.model_name"), default="", show_default=False, err=True)).strip()


def _explain(failure: Failure, url: str) -> str:
    provider = PROVIDERS.get(identify_provider(url))
    if provider and failure.key == "model_credit":
        return f"{translate('setup.no_credit')}\n{translate('setup.add_credit', url=provider.billing_url)}"
    return f"{failure} {translate.get(f'advice.{failure.key}')}".strip()


def _list_changes(settings: Settings, model: ModelSettings) -> dict[str, str]:
    """Return the variables that make `model` the main one."""
    before = settings.model.model_copy(update={"api_key_variable": settings.key_variable(settings.model.base_url)})
    changed = (
        name for name in ("base_url", "name", "api_key_variable") if getattr(model, name) != getattr(before, name)
    )
    return {f"ASKHOP_MODEL__{name.upper()}": getattr(model, name) for name in changed}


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
    names = _list_ollama_models()
    if not names:
        _tell(translate("setup.ollama_down" if names is None else "setup.ollama_empty"))
        return {}
    index = _choose(translate("setup.ollama"), names)
    if index is None:
        return {}
    url = ollama_url(os.environ.get("OLLAMA_HOST", ""))
    model = settings.model.model_copy(update={"base_url": url, "name": names[index]})
    return {"ASKHOP_MODEL__BASE_URL": url, "ASKHOP_MODEL__NAME": model.name} | _try_tools(settings, model)


def _list_ollama_models() -> list[str] | None:
    """Return the names of Ollama's chat models, or None if it is not running."""
    with suppress(httpx.HTTPError, httpx.InvalidURL, ValueError, TypeError, LookupError):
        listed = httpx.get(f"{ollama_url(os.environ.get('OLLAMA_HOST', ''))}/models", timeout=3).json()["data"] or []
        return [model["id"] for model in listed if "embed" not in model["id"]]
    return None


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
    if not local_model.is_installed():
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
    local_model.require_extra()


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
