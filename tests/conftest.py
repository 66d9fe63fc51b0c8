import gc
import inspect
import json
import os
import shutil
import socket
import uuid
from contextlib import AsyncExitStack, contextmanager
from functools import partial
from types import SimpleNamespace
from urllib.parse import urlsplit

import psycopg
import pytest
import sqlalchemy
from hypothesis import settings as hypothesis_settings
from sqlalchemy.ext.asyncio import create_async_engine

from askhop.app import open_app
from askhop.features.web import download
from askhop.runtime.storage import open_storage
from askhop.settings import Settings, load_settings
from memory.backends.sqlite import FILE_NAME
from memory.migrations import migrate
from tests.servers.background import NEUTRAL_REPLIES
from tests.servers.loopback import Host
from tests.servers.model import ModelServer
from tests.servers.search import SearchServer, redirect_engines
from tests.servers.telegram import TOKEN, TelegramServer

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

MEMORY_FOLDER = "/dev/shm"
OUR_VARIABLES = ("ASKHOP_", "OPENAI_", "TELEGRAM_", "WOLFRAM_", "SERPAPI_", "BRAVE_", "TAVILY_", "SSL_CERT_")
PAGES = [
    {"title": "Skerry Light", "text": "Skerry Light is a lighthouse. It was built by Maren Holt in 1871."},
    {"title": "Maren Holt", "text": "Maren Holt was an engineer. She was born in Bergen and died in 1902."},
    {"title": "Bergen", "text": "Bergen is a city on the west coast of Norway."},
]


def pytest_configure():
    gc.set_threshold(20_000)  # As the command does.
    # Each commit waits for the disk, unless the folder is in memory. A container's is often too small, or runs nothing.
    if os.access(MEMORY_FOLDER, os.W_OK):
        folder = os.statvfs(MEMORY_FOLDER)
        if folder.f_bavail * folder.f_frsize > 2 * 2**30 and not folder.f_flag & os.ST_NOEXEC:
            os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", MEMORY_FOLDER)


def pytest_collection_finish():
    gc.freeze()  # Or each full collection goes through every library again.


class SharedStatements(dict):
    """SQLAlchemy keys a compiled statement by its engine's own dialect. This cache keys it by the dialect's class."""

    def get(self, key):
        return super().get((type(key[0]), *key[1:]))

    def __setitem__(self, key, compiled):
        super().__setitem__((type(key[0]), *key[1:]), compiled)


@pytest.fixture(scope="session", autouse=True)
def compiled_statements():
    """Each test opens an engine of its own, which would otherwise compile every statement again."""
    create = partial(create_async_engine, execution_options={"compiled_cache": SharedStatements()})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("memory.database.create_async_engine", create)
        yield


@pytest.fixture(scope="session")
def blank_database(tmp_path_factory):
    """Migrated once. Most tests start from a copy, which is far quicker."""
    file = tmp_path_factory.mktemp("blank") / FILE_NAME
    with sqlalchemy.create_engine(f"sqlite:///{file}", poolclass=sqlalchemy.NullPool).begin() as connection:
        connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        migrate(connection)
    return file


def copy_unless_present(blank_database, folder):
    if not (os.environ.get("ASKHOP_DATABASE_URL") or any(folder.glob(f"{FILE_NAME}*"))):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        shutil.copy(blank_database, folder)


def look_up_loopback(host, *arguments, **options):
    if host != "localhost":
        raise socket.gaierror(socket.EAI_NONAME, "A test looks up no name but localhost")
    return socket.getaddrinfo(host, *arguments, **options)


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path, database_url):
    """No test sees the developer's keys, proxies or settings, leaves any behind, or reaches a search engine."""
    saved = dict(os.environ)
    for name in saved:
        if name.startswith(OUR_VARIABLES) or "proxy" in name.lower():
            del os.environ[name]
    os.environ.update(LC_ALL="C.UTF-8", XDG_CONFIG_HOME=str(tmp_path / "xdg"), XDG_DATA_HOME=str(tmp_path / "xdg"))
    # No authority is trusted, which spares each client the reading of a hundred certificates.
    os.environ["SSL_CERT_DIR"] = str(tmp_path)
    if database_url:
        os.environ["ASKHOP_DATABASE_URL"] = database_url
    monkeypatch.chdir(tmp_path)
    redirect_engines(monkeypatch)
    # A search opens its top pages, and a test's results may name any host.
    monkeypatch.setattr(
        download, "socket", SimpleNamespace(getaddrinfo=look_up_loopback, SOCK_STREAM=socket.SOCK_STREAM)
    )
    yield
    monkeypatch.undo()
    os.environ.clear()
    os.environ.update(saved)


class World:
    """The three loopback servers, and a config.toml that points askhop at them.

    askhop runs on its shipped defaults. The model gives neutral replies to the claim check, fact extraction and
    summaries, unless a test changes `model.background`.
    """

    def __init__(self, folder, blank_database):
        self.folder, self.file, self._blank_database = folder, folder / "config.toml", blank_database
        self.telegram, self.model, self.search = TelegramServer(), ModelServer(), SearchServer(PAGES)
        self.model.background.update(NEUTRAL_REPLIES)
        self.sections, self.hosts = {}, {}

    def configure(self, **sections):
        for name, values in sections.items():
            self.sections.setdefault(name, {}).update(values)
        lines = (
            f"[{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in values.items())
            for name, values in self.sections.items()
        )
        self.file.write_text("\n".join(lines))

    def prepare(self):
        """The settings, for a start in this process. The real command makes its own database."""
        settings = load_settings(self.file)
        copy_unless_present(self._blank_database, settings.data_dir)
        return settings

    def app(self):
        return open_app(self.prepare())

    async def until(self, predicate, timeout=20):  # noqa: ASYNC109
        return await self.telegram.until(predicate, timeout)


on_postgres = pytest.mark.parametrize(
    "database_url", [pytest.param("postgres", marks=pytest.mark.postgres)], indirect=True
)
on_both = pytest.mark.parametrize(
    "database_url", ["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)], indirect=True
)


@contextmanager
def create_postgres_database(template):
    server, name = os.environ["TEST_POSTGRES_URL"], f"askhop_test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
    yield urlsplit(server)._replace(path=f"/{name}").geturl()
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="session")
def postgres_template():
    """The name of a database that is migrated once, with the queue's tables too."""
    from dbos import DBOS

    with create_postgres_database("template1") as url:
        address = sqlalchemy.make_url(url).set(drivername="postgresql+psycopg")
        with sqlalchemy.create_engine(address, poolclass=sqlalchemy.NullPool).begin() as connection:
            migrate(connection)
        DBOS.migrate(url)
        yield address.database


@pytest.fixture
def database_url(request):
    """Empty, which means SQLite, unless the test is marked with one of the two above.

    A test that takes this URL, or opens its own storage, gets a database with no tables. Others get a migrated copy.
    """
    if getattr(request, "param", "sqlite") == "sqlite":
        yield ""
        return
    takes_url = "database_url" in inspect.signature(request.function).parameters
    is_bare = takes_url or {"world", "migrated"}.isdisjoint(request.fixturenames)
    with create_postgres_database("template1" if is_bare else request.getfixturevalue("postgres_template")) as url:
        yield url


@pytest.fixture
async def world(tmp_path, blank_database):
    world = World(tmp_path, blank_database)
    async with AsyncExitStack() as stack:
        world.hosts = {name: Host(getattr(world, name).app) for name in ("telegram", "model", "search")}
        telegram, model, search = [await stack.enter_async_context(host) for host in world.hosts.values()]
        os.environ["TELEGRAM_BOT_TOKEN"] = TOKEN
        world.configure(
            telegram={
                "api_url": telegram,
                "allowed_users": [1, 2],
                "chat_send_interval": 0,
                "sends_per_second": 1000,
                "group_sends_per_minute": 1000,
            },
            model={"base_url": f"{model}/v1"},
            search={"providers": ["searxng"], "searxng_url": search, "wikipedia_url": search},
            tools={"weather_url": search, "places_url": search},
        )
        yield world
    assert world.telegram.violations == []


@pytest.fixture
def migrated(clean_environment, tmp_path, blank_database):
    """Put a database in place, which spares `askhop.ask` the running of every migration."""
    copy_unless_present(blank_database, tmp_path / "data")


@pytest.fixture
async def database(tmp_path, migrated):
    async with open_storage(Settings(data_dir=tmp_path / "data")) as database:
        yield database
