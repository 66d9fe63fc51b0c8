"""These tests run the real command, with a stand-in for `transformers serve` that also has a worker process."""

import asyncio
import json
import os
import signal
import socket
from pathlib import Path

import pytest

from tests.bot.conftest import answer_to, command, start_process

SERVER = """
import json, os, subprocess, sys
from aiohttp import web
from tests.servers.model import ModelServer

if os.path.exists("model/broken"):
    raise MemoryError("no room for the weights")
wait = "import socket, time; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1]); time.sleep(90)"
worker = subprocess.Popen([sys.executable, "-uc", wait], stdout=subprocess.PIPE)
option = dict(zip(sys.argv[1::2], sys.argv[2::2]))
with open("started.json", "w") as file:
    json.dump(option | {"ports": [int(option["--port"]), int(worker.stdout.readline())]}, file)
server = ModelServer()
server.respond = lambda body: f"I am {body['model']}, with {body['max_tokens']} tokens."
web.run_app(server.app, host=option["--host"], port=int(option["--port"]))
"""


@pytest.fixture
def local(world):
    packages = world.folder / "packages"
    for name in ("transformers/cli", "torch", "accelerate", "fastapi", "uvicorn", "transformers"):
        (packages / name).mkdir(parents=True, exist_ok=True)
        (packages / name / "__init__.py").touch()
    (packages / "transformers/cli/transformers.py").write_text(SERVER)
    (world.folder / "model").mkdir()
    os.environ["PYTHONPATH"] = os.pathsep.join([str(packages), str(Path(__file__).parents[3])])
    world.configure(model={"name": "model", "local": True})
    return world


def started(world):
    return json.loads((world.folder / "started.json").read_text())


def open_ports(world):
    def is_open(port):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    return list(filter(is_open, started(world)["ports"]))


@pytest.mark.slow
async def test_the_server_runs_on_loopback_for_one_command_and_bypasses_the_proxy(local):
    # This "proxy" would refuse the call.
    os.environ["HTTP_PROXY"] = local.sections["search"]["searxng_url"]
    local.configure(model={"answer_tokens": 99})
    status, out, _ = await command("ask", "Who are you?")
    assert (status, out) == (0, "I am model, with 99 tokens.\n")
    assert (started(local)["serve"], started(local)["--host"]) == ("model", "127.0.0.1")
    assert not local.model.requests
    await local.until(lambda: not open_ports(local))


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.slow
async def test_neither_the_server_nor_its_worker_outlives_the_bot(local, ending):
    process = await start_process("run")
    try:
        await local.until(lambda: local.telegram.calls, 60)
        assert "I am model, with 1024 tokens." in (await answer_to(local.telegram, "Who are you?")).text
        assert len(open_ports(local)) == 2
    finally:
        process.send_signal(ending)
        await asyncio.wait_for(process.communicate(), 20)
    await local.until(lambda: not open_ports(local))


@pytest.mark.slow
async def test_a_server_that_cannot_start_says_why(local):
    (local.folder / "model" / "broken").touch()
    status, _, err = await command("ask", "Who are you?")
    assert status == 1
    assert err.splitlines()[1:] == ["The local model model did not start: MemoryError: no room for the weights."]


@pytest.mark.slow
async def test_the_doctor_starts_no_second_server(local):
    assert "model is on this machine" in (await command("doctor"))[1]
    assert not (local.folder / "started.json").exists()
