"""`python -m askhop.models.local_server NAME DTYPE` runs Transformers' server until standard input closes.

It prints its port, which it holds from before the model loads, so that no other user of the machine can take it. The
system closes a dead process's pipes, so the server cannot outlive its owner, even after kill -9.
"""

import hmac
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from importlib import import_module
from typing import Any

HOST = "127.0.0.1"
KEY_VARIABLE = "LOCAL_MODEL_KEY"
# A server that ends sooner than this would only end again.
STEADY_SECONDS = 120


def main(name: str, dtype: str) -> None:
    listener = socket.create_server((HOST, 0))
    print(listener.getsockname()[1], flush=True)
    threading.Thread(target=_end_with_input, args=(os.dup(0),), daemon=True).start()
    # The server gets neither of the owner's pipes.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    while True:
        started = time.monotonic()
        server = multiprocessing.get_context("spawn").Process(target=_serve, args=(listener, name, dtype))
        server.start()
        server.join()
        if time.monotonic() - started < STEADY_SECONDS:
            break
    if server.exitcode and server.exitcode < 0:
        print(f"\n{signal.strsignal(-server.exitcode)}", flush=True)
    _end_all()


def _serve(listener: socket.socket, name: str, dtype: str) -> None:
    """Do as `transformers serve` does, which has no option for a key or for a socket that is already open."""
    command: Any = import_module("transformers.cli.serve")
    routes: Any = import_module("transformers.cli.serving.server")
    build, run = routes.build_server, command.Serve.run
    routes.build_server = lambda *arguments, **named: _require_key(build(*arguments, **named))
    command.Serve.run = lambda serve: run(serve, listener)
    command.Serve(name, dtype=dtype, reasoning=command.ReasoningMode.OFF, log_level="error")


def _require_key(app: Any) -> Any:
    """Wrap an ASGI application, so that it answers only requests that carry the key."""
    wanted = f"Bearer {os.environ[KEY_VARIABLE]}".encode()

    async def guarded(scope: dict[str, Any], receive: Any, send: Any) -> None:
        if scope["type"] == "lifespan" or hmac.compare_digest(
            dict(scope["headers"]).get(b"authorization", b""), wanted
        ):
            await app(scope, receive, send)
        else:
            await send({"type": "http.response.start", "status": 401})
            await send({"type": "http.response.body"})

    return guarded


def _end_with_input(pipe: int) -> None:
    os.read(pipe, 1)
    _end_all()


def _end_all() -> None:
    """End this process, the server and its workers. The owner must have started us as a process group of our own."""
    if sys.platform == "win32":
        subprocess.call(["taskkill", "/f", "/t", "/pid", str(os.getpid())], stdout=subprocess.DEVNULL)
    else:
        os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(*sys.argv[1:])
