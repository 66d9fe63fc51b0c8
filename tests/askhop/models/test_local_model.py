"""These tests run the real command, with a stand-in for `transformers serve` that also has a worker process."""

import asyncio
import json
import os
import signal
import socket
from pathlib import Path

import httpx
import pytest

from tests.bot.conftest import answer_to, command, start_process

ROUTES = """
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

async def complete(request):
    body = await request.json()
    message = {"content": f"I am {body['model']}, with {body['max_tokens']} tokens."}
    return JSONResponse({"choices": [{"message": message, "finish_reason": "stop"}]})

def build_server():
    return Starlette(routes=[Route("/v1/chat/completions", complete, methods=["POST"])])
"""
COMMAND = """
import enum, json, os, subprocess, sys, uvicorn
from transformers.cli.serving.server import build_server as built_early

ReasoningMode = enum.Enum("ReasoningMode", "ON OFF")
WORKER = "import socket, time; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1]); time.sleep(90)"

class Serve:
    def __init__(self, force_model, dtype, reasoning, log_level):
        if os.path.exists(f"{force_model}/broken"):
            raise MemoryError("no room for the weights")
        self.run()

    def run(self, socket=None):
        from transformers.cli.serving.server import build_server

        worker = subprocess.Popen([sys.executable, "-uc", WORKER], stdout=subprocess.PIPE)
        host, port = socket.getsockname()
        with open("started.json", "w") as file:
            json.dump({"host": host, "ports": [port, int(worker.stdout.readline())]}, file)
        app = built_early() if os.path.exists("model/newer") else build_server()
        uvicorn.Server(uvicorn.Config(app)).run([socket])
"""


@pytest.fixture
def local(world):
    packages = world.folder / "packages"
    for name in ("transformers/cli/serving", "transformers", "torch", "accelerate", "fastapi"):
        (packages / name).mkdir(parents=True, exist_ok=True)
        (packages / name / "__init__.py").touch()
    (packages / "transformers/cli/serve.py").write_text(COMMAND)
    (packages / "transformers/cli/serving/server.py").write_text(ROUTES)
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
    assert started(local)["host"] == "127.0.0.1"
    assert not local.model.requests
    await local.until(lambda: not open_ports(local))


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.slow
async def test_the_server_answers_only_the_bot_and_ends_with_it(local, ending):
    process = await start_process("run")
    try:
        await local.until(lambda: local.telegram.calls, 60)
        assert "I am model, with 1024 tokens." in (await answer_to(local.telegram, "Who are you?")).text
        port, _ = open_ports(local)
        async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", trust_env=False) as stranger:
            for headers in ({}, {"Authorization": "Bearer none"}):
                assert (await stranger.post("/v1/chat/completions", json={}, headers=headers)).status_code == 401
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
async def test_a_server_that_would_take_no_key_is_not_left_running(local):
    (local.folder / "model" / "newer").touch()
    status, _, err = await command("ask", "Who are you?")
    assert status == 1 and "with no key" in err
    await local.until(lambda: not open_ports(local))


@pytest.mark.slow
async def test_the_doctor_starts_no_second_server(local):
    assert "model is on this machine" in (await command("doctor"))[1]
    assert not (local.folder / "started.json").exists()
