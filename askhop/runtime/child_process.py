"""This module runs a function in a capped child process, where a library that hangs or swells can be killed."""

import asyncio
import gc
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from subprocess import DEVNULL, PIPE
from typing import TypeVar, TypeVarTuple, cast

from askhop.core.translator import Failure
from askhop.runtime.fair_slots import FairSlots

MAX_CHILDREN = 3
MAX_MEMORY = 768 * 2**20
# Python may need these to start. The rest of the environment holds secrets.
_INHERITED = ("SYSTEMROOT", "LD_LIBRARY_PATH", "PYTHONHOME")
# Each thread reserves address space, so on a machine with many cores the pools alone would pass the cap.
FEW_THREADS = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS", "TOKIO_WORKER_THREADS", "MALLOC_ARENA_MAX"), "1"
)

Returned = TypeVar("Returned")
Passed = TypeVarTuple("Passed")


class LimitExceeded(Exception):
    """LimitExceeded is raised when the child ran out of time or memory, or was ended by a signal."""


class ChildError(Exception):
    """A ChildError carries the type and text of an exception, other than a Failure, that the function raised."""


async def run_in_child(
    function: Callable[[*Passed], Returned], *arguments: *Passed, seconds: float = 60, memory: int = MAX_MEMORY
) -> Returned:
    """Return `function(*arguments)`, or raise its Failure, ChildError or LimitExceeded.

    The function is one at the top of a module, and its arguments and result can be pickled. The child imports that
    module, so it should be one that imports little, and never the engine.
    """
    async with _slots(asyncio.get_running_loop()).hold():
        reply = await _exchange(pickle.dumps((function, arguments)), seconds, memory)
    match pickle.loads(reply):
        case "result", result:
            return cast(Returned, result)
        case "failure", key, values:
            raise Failure(key, **values)
        case "error", message:
            raise ChildError(message)
    raise LimitExceeded


@lru_cache(maxsize=1)
def _slots(loop: asyncio.AbstractEventLoop) -> FairSlots:
    """Return the slots that limit the children. Each event loop needs its own."""
    return FairSlots(MAX_CHILDREN)


async def _exchange(request: bytes, seconds: float, memory: int) -> bytes:
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    environment |= FEW_THREADS | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = sys.executable, "-P", "-m", __name__, str(seconds), str(memory)
    # The libraries' warnings quote the file, so they stay out of the log.
    child = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment)
    try:
        async with asyncio.timeout(seconds):
            reply, _ = await child.communicate(request)
    except TimeoutError:
        raise LimitExceeded from None
    finally:
        if child.returncode is None:
            with suppress(ProcessLookupError):
                child.kill()
            # Unlike wait(), this empties the pipe, which must close before the process counts as ended.
            await child.communicate()
    if child.returncode:
        raise LimitExceeded
    return reply


def _serve(seconds: float, memory: int) -> None:
    """Be the child: read one request on standard input, and write one reply on standard output."""
    _set_limits(seconds, memory)
    gc.set_threshold(20_000)  # Most children spend their lives importing, which leaves no garbage.
    with os.fdopen(os.dup(1), "wb") as pipe:
        # What a library prints must not mix with the reply.
        os.dup2(2, 1)
        try:
            function, arguments = pickle.load(sys.stdin.buffer)
            reply = pickle.dumps(("result", function(*arguments)))
        except Failure as failure:
            reply = pickle.dumps(("failure", failure.key, failure.values))
        except MemoryError:
            reply = pickle.dumps(("limit",))
        except BaseException as error:
            # A panic in a library written in Rust is no Exception.
            reply = pickle.dumps(("error", f"{type(error).__name__}: {error}"))
        pipe.write(reply)
    gc.freeze()  # The parent waits for the exit, which would otherwise go through every library's objects.


def _set_limits(seconds: float, memory: int) -> None:
    if sys.platform != "win32":
        import resource

        # The cap on processor time ends a child whose parent was killed. A core dump would keep the file's text.
        caps = {resource.RLIMIT_AS: memory, resource.RLIMIT_CPU: int(seconds) + 1, resource.RLIMIT_CORE: 0}
        for name, cap in caps.items():
            with suppress(ValueError, OSError):
                resource.setrlimit(name, (cap, cap))


if __name__ == "__main__":
    _serve(float(sys.argv[1]), int(sys.argv[2]))
