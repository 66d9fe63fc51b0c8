"""`askhop doctor` tries each thing that the bot depends on. It is safe beside a running bot."""

import asyncio
import json
import os
from collections.abc import Awaitable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from rich.console import Console
from rich.text import Text
from telegram.error import InvalidToken, TelegramError

from askhop.core.strings import printable
from askhop.core.tool import ToolContext, ToolError
from askhop.core.translator import Failure, Translator
from askhop.extensions import load_extensions
from askhop.features.mcp import open_mcp
from askhop.features.python.sandbox import BACKENDS, find_fault
from askhop.features.skills.skill_files import load_skills
from askhop.features.web.feature import open_web
from askhop.features.web.search_tools import search
from askhop.models import local_model, weights
from askhop.models.client import ModelClient
from askhop.models.embeddings import open_embedder
from askhop.models.probe import probe_tools
from askhop.runtime.logs import redact
from askhop.runtime.storage import describe_location, open_storage
from askhop.settings import ExtendSettings, ModelSettings, Settings
from bot.telegram.intake.webhook import delivery_error, webhook_secret
from bot.telegram.serving import make_bot
from memory.backends.sqlite import Sqlite

MODEL_SECONDS = 60
# Something that every provider knows.
QUERY = "Norway"

translate = Translator()


@dataclass(frozen=True)
class Diagnosis:
    name: str
    ok: bool
    detail: str
    advice: str = ""

    def as_data(self) -> dict[str, object]:
        return {"name": self.name, "ok": self.ok, "detail": self.detail, "mend": self.advice}


async def run_doctor(settings: Settings, as_json: bool) -> int:
    checks = {"telegram": check_telegram(settings), "model": check_model(settings, settings.model)}
    checks |= {f"models.{name}": check_model(settings, model) for name, model in settings.models.items()}
    checks |= {f"search.{name}": _check_search(settings, name) for name in dict.fromkeys(settings.search.providers)}
    if settings.memory.embedding_model:
        checks["embeddings"] = _check_embeddings(settings)
    if settings.telegram.webhook_url:
        checks["webhook"] = _check_webhook(settings)
    if settings.mcp or settings.extend != ExtendSettings():
        checks["extensions"] = _check_extensions(settings)
    checks["limits"] = _check_cap(settings)
    checks["sandbox"] = asyncio.to_thread(_check_sandbox)
    checks["database"] = _check_database(settings)

    findings = []
    for task in [asyncio.create_task(_run_check(name, check)) for name, check in checks.items()]:
        findings.append(finding := await task)
        if not as_json:
            _show(finding)
    ok = all(finding.ok for finding in findings)
    if as_json:
        print(json.dumps({"ok": ok, "checks": [finding.as_data() for finding in findings]}, indent=2))
    return 0 if ok else 1


async def _check_extensions(settings: Settings) -> str:
    load_extensions(settings)
    load_skills(settings, with_bundled=False)
    async with open_mcp(settings) as servers:
        for server in servers:
            if server.failure:
                raise server.failure
    return translate("doctor.extensions")


async def _check_cap(settings: Settings) -> str:
    """Say what one person can spend. An owner may choose to have no cap, so that is no failure."""
    limit = settings.limits.daily_tokens_per_user
    return translate("doctor.cap", limit=limit) if limit else translate("doctor.no_cap")


def _check_sandbox() -> str:
    """Name the backend in use, and say why any better one is not. askhop works with none, so that is no failure."""
    faults: list[str] = []
    for backend in BACKENDS:
        if not (cause := find_fault(backend)):
            return " ".join([translate("doctor.sandbox", backend=backend), *faults])
        faults.append(translate("doctor.sandbox_fault", backend=backend, cause=printable(cause).rstrip(".")))
    return " ".join([translate("doctor.no_sandbox"), *faults])


async def check_telegram(settings: Settings) -> str:
    bot = make_bot(settings)
    try:
        await bot.initialize()
    except InvalidToken:
        raise Failure("bad_token") from None
    except TelegramError:
        raise Failure("telegram_down", host=urlsplit(settings.telegram.api_url).hostname) from None
    finally:
        await bot.shutdown()
    return translate("doctor.telegram", name=bot.name)


async def check_model(settings: Settings, chosen: ModelSettings) -> str:
    """Make a small call with a tool, since a list of models shows neither credit, permission nor abilities."""
    if chosen.local:
        # To start it would load a second copy beside the bot's.
        local_model.require_extra()
        return translate(
            "doctor.downloaded" if weights.get_model_folder(chosen.name) else "doctor.to_come", name=chosen.name
        )
    impatient = chosen.model_copy(update={"timeout": min(chosen.timeout, MODEL_SECONDS)})
    model = ModelClient(impatient, settings.key_variable(chosen.base_url, chosen.api_key_variable))
    async with model.client:
        calls_tools, profile = await probe_tools(model, chosen.name), await model.profile()
    answers = translate("doctor.model", name=chosen.name, tokens=profile.context_tokens)
    return f"{answers} {translate('doctor.tools' if calls_tools else 'doctor.no_tools')}"


async def _check_webhook(settings: Settings) -> str:
    webhook_secret(settings)
    try:
        async with make_bot(settings) as bot:
            info = await bot.get_webhook_info()
    except TelegramError:
        raise Failure("webhook_unknown") from None
    if info.url != settings.telegram.webhook_url:
        return translate("doctor.unregistered")
    if cause := delivery_error(info):
        raise Failure("webhook_delivery", cause=cause)
    return translate("doctor.webhook", count=info.pending_update_count)


async def _check_search(settings: Settings, provider: str) -> str:
    alone = {"search": settings.search.model_copy(update={"providers": [provider]})}
    async with open_web(settings.model_copy(update=alone)) as web:
        try:
            found = await search(QUERY, provider=web.providers, context=ToolContext())
        except ToolError as error:
            raise Failure("search", cause=error) from None
    if not found.passages:
        raise Failure("search_empty", query=QUERY)
    return translate("doctor.search")


async def _check_embeddings(settings: Settings) -> str:
    async with open_embedder(settings) as embedder:
        assert embedder
        await embedder.vector(QUERY, MODEL_SECONDS)
    return translate("doctor.embeddings", name=embedder.model)


async def _check_database(settings: Settings) -> str:
    where = describe_location(settings)
    if not settings.database_url and not await asyncio.to_thread(_exists, Path(where)):
        return translate("doctor.no_database", file=where)
    async with open_storage(settings) as database:
        if isinstance(database, Sqlite):
            await database.check()
        await database.try_writing()
    return translate("doctor.database", file=where)


def _exists(file: Path) -> bool:
    """Say whether the file exists. Raise a Failure if it does not and could not be made."""
    nearest = next(path for path in (file, *file.absolute().parents) if os.path.exists(path))  # noqa: PTH110
    if nearest != file and not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise Failure("data_folder", folder=nearest)
    return nearest == file


async def _run_check(name: str, check: Awaitable[str]) -> Diagnosis:
    try:
        return Diagnosis(name, True, await check)
    except Failure as failure:
        # Where there is no advice, the failure's own sentence holds it.
        advice = translate.get(
            f"advice.{name.removeprefix('search.') if failure.key.startswith('search') else failure.key}"
        )
        return Diagnosis(name, False, printable(redact(str(failure))), advice)


def _show(finding: Diagnosis) -> None:
    mark = (f"{translate('doctor.ok'):<7}", "green") if finding.ok else (f"{translate('doctor.failed'):<7}", "bold red")
    advice = f"\n{'':7}{finding.advice}" if finding.advice else ""
    Console(soft_wrap=True).print(Text.assemble(mark, (finding.name, "bold"), f": {finding.detail}{advice}"))
