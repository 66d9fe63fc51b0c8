"""`python -m askhop.models.supervisor COMMAND…` keeps a server running until standard input closes.

The system closes a dead process's pipes, so the server cannot outlive its owner, even after kill -9.
"""

import os
import signal
import subprocess
import sys
import threading
import time

# A server that ends sooner than this would only end again.
STEADY_SECONDS = 120


def main(command: list[str]) -> None:
    threading.Thread(target=_end_with_input, daemon=True).start()
    while True:
        started = time.monotonic()
        status = subprocess.call(command, stdin=subprocess.DEVNULL)
        if time.monotonic() - started < STEADY_SECONDS:
            break
    if status < 0:
        print(f"\n{signal.strsignal(-status)}", flush=True)
    _end_all()


def _end_with_input() -> None:
    os.read(sys.stdin.fileno(), 1)
    _end_all()


def _end_all() -> None:
    """End this process, the server and its workers. The owner must have started us as a process group of our own."""
    if sys.platform == "win32":
        subprocess.call(["taskkill", "/f", "/t", "/pid", str(os.getpid())], stdout=subprocess.DEVNULL)
    else:
        os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(sys.argv[1:])
