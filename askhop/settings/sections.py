"""This module declares every setting, with its type and default. The repository's config.toml explains each one."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator
from pydantic import PositiveFloat as Seconds
from pydantic import PositiveInt as Count
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from askhop.core.translator import Failure, Translator
from askhop.settings.environment import get_environment


def _parse_list(value: object) -> object:
    """Let a list be given as one value, or in the environment as "a,b" as well as JSON."""
    if isinstance(value, str):
        return json.loads(value) if value.startswith("[") else [v.strip() for v in value.split(",") if v.strip()]
    return [value] if isinstance(value, int) else value


def _validate_url(value: str) -> str:
    parts = urlsplit(value.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError(Translator()("setting.url"))
    return value.strip().rstrip("/")


def _validate_origin(value: str) -> str:
    if value and urlsplit(value := _validate_url(value))[2:] != ("", "", ""):
        raise ValueError(Translator()("setting.origin"))
    return value


def _validate_postgres_url(value: str) -> str:
    with suppress(ValueError):  # Its message would quote a part of the password.
        parts = urlsplit(value := value.strip())
        # With a bare @ or / in it, a part of the password would pass for the host, and be shown in errors.
        is_plain = value.count("@") == parts.netloc.count("@") <= 1 and parts.port != 0
        if not value or (parts.scheme.partition("+")[0] in ("postgresql", "postgres") and is_plain):
            return value
    raise ValueError(Translator()("setting.database_url"))


def _validate_host(value: str) -> str:
    match = re.fullmatch(r"(?:[\w.-]+|\[[\da-f:.]+\])(?::(\d{1,5}))?", host := value.strip().lower())
    if not match or not 0 < int(match[1] or 80) < 2**16:
        raise ValueError(Translator()("setting.host"))
    return host


def _validate_user(value: object) -> str:
    if not re.fullmatch(r"\*|\d+|@\w+", user := str(value).strip().lower()):
        raise ValueError(Translator()("setting.user"))
    return user


def _validate_person_or_group(value: object) -> str:
    return str(value) if re.fullmatch(r"-\d+", str(value)) else _validate_user(value)


Url = Annotated[str, AfterValidator(_validate_url)]
OptionalUrl = Annotated[str, AfterValidator(lambda value: value and _validate_url(value))]
Listed = BeforeValidator(_parse_list)
DisplayMode = Literal["messages", "compact", "off"]
ProviderName = Literal["duckduckgo", "wikipedia", "searxng", "serpapi", "brave", "tavily"]


class Section(BaseModel, extra="forbid"):
    pass


class TelegramSettings(Section):
    api_url: Url = "https://api.telegram.org"
    allowed_users: Annotated[list[Annotated[str, BeforeValidator(_validate_user)]], NoDecode, Listed] = []
    display: DisplayMode = "messages"
    group_display: DisplayMode = "compact"
    drafts: bool = True
    webhook_url: OptionalUrl = ""
    poll_seconds: Count = Field(25, le=50)
    sends_per_second: Count = 30
    chat_send_interval: float = Field(1.0, ge=0)
    group_sends_per_minute: Count = 20


class ModelSettings(Section):
    name: str = Field("gpt-6-luna", min_length=1)
    base_url: Url = "https://api.openai.com/v1"
    api_key_variable: str = ""
    local: bool = False
    tools: Literal["auto", "on", "off"] = "auto"
    small: Literal["auto", "on", "off"] = "auto"
    api: Literal["auto", "chat", "responses", "messages"] = "auto"
    context_tokens: int = Field(0, ge=0)
    answer_tokens: Count = 4096
    temperature: float | None = Field(None, ge=0, le=2)
    timeout: Seconds = 180
    extra: dict[str, Any] = {}
    input_price: float = Field(0, ge=0)
    output_price: float = Field(0, ge=0)


class SensesSettings(Section):
    vision_model: str = ""
    transcription_model: str = "gpt-transcribe"
    transcription_url: OptionalUrl = ""
    voice_seconds: Count = 600


class SearchSettings(Section):
    providers: Annotated[list[ProviderName], NoDecode, Listed] = Field(["duckduckgo", "wikipedia"], min_length=1)
    searxng_url: OptionalUrl = ""
    wikipedia_url: Url = "https://{language}.wikipedia.org"
    serpapi_url: Url = "https://serpapi.com"
    brave_url: Url = "https://api.search.brave.com"
    tavily_url: Url = "https://api.tavily.com"
    contact: str = ""
    timeout: Seconds = 8

    @model_validator(mode="after")
    def _searxng_has_a_url(self) -> Self:
        if "searxng" in self.providers and not self.searxng_url:
            raise ValueError(Translator()("setting.searxng"))
        return self


class ToolSettings(Section):
    timeout: Seconds = 30
    python_seconds: Seconds = 3
    python_megabytes: Count = 64
    wolfram_url: Url = "https://www.wolframalpha.com"
    weather_url: OptionalUrl = "https://api.open-meteo.com"
    places_url: Url = "https://geocoding-api.open-meteo.com"
    image_model: str = "auto"
    allowed_hosts: Annotated[list[Annotated[str, AfterValidator(_validate_host)]], NoDecode, Listed] = []


class SandboxSettings(Section):
    seconds: Seconds = 30
    megabytes: Count = 1024


class McpServer(Section):
    command: list[str] = []
    url: OptionalUrl = ""
    api_key_variable: str = ""
    """The value of this variable goes to `url` as a bearer token."""
    env: list[str] = []
    """The command may see the environment variables of these names."""
    tools: list[str] = Field(min_length=1)
    users: list[Annotated[str, BeforeValidator(_validate_person_or_group)]] = []
    """The people and groups who may use the server. With none, it is the owner's alone, in private."""
    approval: Literal["auto", "always", "never"] = "auto"

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError(Translator()("setting.mcp"))
        return self


class ChatSettings(Section):
    strategy: str = "auto"
    instructions: str = ""


class MemorySettings(Section):
    automatic: bool = True
    embedding_model: str = ""
    embedding_url: OptionalUrl = ""
    document_megabytes: Count = Field(20, le=20)
    keep_days: int = Field(0, ge=0, le=36_500)


class BudgetSettings(Section):
    calls: int = Field(24, ge=2)
    tokens: Count = 100_000
    seconds: Seconds = 600
    document_calls: Count = 100


class EvidenceSettings(Section):
    check: Literal["auto", "model", "rules", "off"] = "auto"


class ResearchSettings(BudgetSettings):
    calls: int = Field(150, ge=2)
    tokens: Count = 600_000
    seconds: Seconds = 1800
    questions: Count = 10
    rounds: Count = 3


class LimitSettings(Section):
    daily_tokens: int = Field(0, ge=0)
    daily_tokens_per_user: int = Field(3_000_000, ge=0)
    queue_length: Count = 10
    storage_megabytes: int = Field(500, ge=0)
    schedules: int = Field(50, ge=0)
    schedule_minutes: Count = 15
    daily_scheduled_runs: int = Field(200, ge=0)


class HttpSettings(Section):
    host: str = "127.0.0.1"
    port: int = Field(0, ge=0, le=65535)
    public_url: Annotated[str, AfterValidator(_validate_origin)] = ""
    api_key_variable: str = ""


class ExtendSettings(Section):
    modules: Annotated[list[str], NoDecode, Listed] = []
    skills: Annotated[list[str], NoDecode, Listed] = []
    selfask_examples: str = ""
    discover_modules: str = ""
    o1_templates: str = ""


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ASKHOP_", env_nested_delimiter="__", extra="forbid")

    data_dir: Path = Path("data")
    database_url: Annotated[str, AfterValidator(_validate_postgres_url)] = ""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    telegram: TelegramSettings = TelegramSettings()
    model: ModelSettings = ModelSettings()
    models: dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,40}$")], ModelSettings] = {}
    senses: SensesSettings = SensesSettings()
    search: SearchSettings = SearchSettings()
    tools: ToolSettings = ToolSettings()
    sandbox: SandboxSettings = SandboxSettings()
    mcp: dict[str, McpServer] = {}
    chat: ChatSettings = ChatSettings()
    memory: MemorySettings = MemorySettings()
    evidence: EvidenceSettings = EvidenceSettings()
    budget: BudgetSettings = BudgetSettings()
    research: ResearchSettings = ResearchSettings()
    limits: LimitSettings = LimitSettings()
    http: HttpSettings = HttpSettings()
    extend: ExtendSettings = ExtendSettings()

    _folder: Path = Path()

    @model_validator(mode="after")
    def _vision_model_exists(self) -> Self:
        if self.senses.vision_model not in ("", *self.models):
            raise Failure("setting", key="senses.vision_model", cause=Translator()("setting.vision"))
        return self

    def path(self, name: str | Path) -> Path:
        """Return the path of a file that the settings name. A relative name starts at config.toml's folder."""
        return self._folder / Path(name).expanduser()

    def key_variable(self, url: str, named: str = "") -> str:
        """Return the name of the variable with a server's key. The main model's key goes to no other server."""
        if named or urlsplit(url)[:2] != urlsplit(self.model.base_url)[:2]:
            return named
        return self.model.api_key_variable or "OPENAI_API_KEY"

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        assert isinstance(env_settings, EnvSettingsSource)
        env_settings.env_vars = {name.lower(): value for name, value in get_environment().items()}
        return env_settings, init_settings
