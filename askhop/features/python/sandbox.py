"""This module runs a model's code in a confined CPython child, and stops it at its limits.

There is no way to run it unconfined: both backends start `confine.py`, and a backend is used only once it has passed
the self-test.
"""

import errno
import json
import os
import select
import shutil
import signal
import site
import socket
import stat
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from html import escape
from importlib.util import find_spec
from pathlib import Path
from threading import Event
from typing import Literal

from askhop.features.python.run_folder import make_folder, note_opened, read_new_files, remove_abandoned, walk
from askhop.runtime.child_process import FEW_THREADS

Backend = Literal["bubblewrap", "landlock"]
BACKENDS: tuple[Backend, ...] = "bubblewrap", "landlock"
"""The backends, the better first. Landlock lets code learn whether a path that it guesses exists, and its size."""

StopCause = Literal["", "error", "time", "memory", "disk", "entries", "printing", "threads", "crash", "unconfinable"]

MAX_PRINTED = 1_000_000
MAX_DISK_MEGABYTES = 200
MAX_ENTRIES = 500
MAX_THREADS = 64
MAX_DELETED_MAPS = 4

_CONFINE, _PROGRAM = (str(Path(__file__).resolve().with_name(name)) for name in ("confine.py", "program.py"))
_SYSTEM_FONTS = "/usr/share/fonts"
_SYSTEM_FILES = "/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache", "/etc/localtime", "/usr/share/zoneinfo"
_FONT_PACKAGES = "noto_cjk_sans_jp_regular", "matplotlib"
_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class SandboxJob:
    """A SandboxJob is a piece of code with all that it gets."""

    code: str
    files: Mapping[str, bytes] = field(default_factory=dict)
    """The files by their paths from the working folder. The home folder is `../home`."""
    seconds: float = 30
    megabytes: int = 1024
    zone: str = ""
    cancelled: Event = field(default_factory=Event)


@dataclass(frozen=True)
class SandboxRun:
    """A SandboxRun is what became of a job."""

    printed: str
    stop: StopCause = ""
    """Why the code did not run to its end."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    """The files that the code wrote in its working folder, if it ran to its end."""
    opened: frozenset[str] = frozenset()
    """These are the job's files that the code opened or moved."""


def run_job(backend: Backend, job: SandboxJob) -> SandboxRun:
    """Run a job in a fresh folder. This blocks, and the child dies with the calling thread."""
    given = {f"work/{name}": data for name, data in job.files.items()}
    with make_folder({"home/fonts.conf": _configure_fonts(), **given}) as folder:
        work, files = folder / "work", {}
        (work / "outputs").mkdir(parents=True, exist_ok=True)
        inodes = {name: (work / name).stat().st_ino for name in job.files}
        # The new files are read within this block, so that one that the code only moved counts as opened.
        with note_opened(work, job.files) as opened:
            printed, stop = _run_child(backend, job, folder)
            try:
                files = {} if stop else read_new_files(work, inodes)
            except OSError:
                stop = "entries"
        return SandboxRun(printed, stop, files, frozenset(opened))


def _run_child(backend: Backend, job: SandboxJob, folder: Path) -> tuple[str, StopCause]:
    with tempfile.TemporaryFile() as code:
        code.write(job.code.encode(errors="replace"))
        code.flush()
        with (
            # The descriptor is read-only, or the code could fill the disk through it.
            Path(f"/proc/self/fd/{code.fileno()}").open("rb") as source,
            subprocess.Popen(
                _build_command(backend, job, folder),
                stdin=source,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd=folder / "work",
                env=_build_environment(job, folder / "home"),
                start_new_session=True,
            ) as child,
        ):
            try:
                return _watch(child, job, folder)
            finally:
                if child.returncode is None:
                    os.killpg(child.pid, signal.SIGKILL)


@cache
def _list_packages() -> list[str]:
    """List the folders of installed packages. The rest of `sys.path` may hold the clone, with .env and the database."""
    return [folder for folder in sys.path if folder in (*site.getsitepackages(), site.getusersitepackages())]


@cache
def _list_readable() -> list[str]:
    python = sysconfig.get_path("stdlib"), f"{sys.base_prefix}/lib", *_list_packages(), _PROGRAM
    return [path for path in dict.fromkeys((*_SYSTEM_FILES, _SYSTEM_FONTS, *python)) if Path(path).exists()]


@cache
def _configure_fonts() -> bytes:
    """Return the fontconfig file through which Typst finds our fonts and the machine's."""
    chinese, charts = (Path(str(getattr(find_spec(name), "origin", ""))).parent for name in _FONT_PACKAGES)
    folders = chinese, charts / "mpl-data/fonts/ttf", _SYSTEM_FONTS
    return f"<fontconfig>{''.join(f'<dir>{escape(str(folder))}</dir>' for folder in folders)}</fontconfig>".encode()


def _build_command(backend: Backend, job: SandboxJob, folder: Path) -> list[str]:
    policy = {
        "limits": {"AS": job.megabytes * 2**20, "FSIZE": 2 * MAX_DISK_MEGABYTES * 2**20, "NOFILE": 256, "CORE": 0},
        "landlock": backend == "landlock",
        "readable": _list_readable(),
        "writable": str(folder),
        "packages": _list_packages(),
        "program": _PROGRAM,
    }
    python = os.path.realpath(sys._base_executable)  # type: ignore[attr-defined]
    # -S keeps out the .pth files, which would add the clone of an editable install.
    command = [python, "-I", "-S", "-B", "-u", "-Xutf8", _CONFINE, json.dumps(policy)]
    if backend == "landlock":
        return command
    # The child keeps its process id, by which it is watched. The filter leaves it no call that reaches another.
    options = ["--unshare-user", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--die-with-parent"]
    for path in (*_list_readable(), python, _CONFINE):
        options += ["--ro-bind", path, path]
    options += ["--dev-bind", os.devnull, os.devnull, "--bind", str(folder), str(folder), "--remount-ro", "/"]
    return [shutil.which("bwrap") or "bwrap", *options, "--", *command]


def _build_environment(job: SandboxJob, home: Path) -> dict[str, str]:
    environment = FEW_THREADS | {"HOME": str(home), "TMPDIR": str(home), "FONTCONFIG_FILE": str(home / "fonts.conf")}
    environment |= {"MPLBACKEND": "Agg", "MPL_IGNORE_SYSTEM_FONTS": "1"}
    environment |= {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "TZ") if name in os.environ}
    return environment | ({"TZ": job.zone} if job.zone else {})


def _watch(child: subprocess.Popen[bytes], job: SandboxJob, folder: Path) -> tuple[str, StopCause]:
    """Gather what the child prints, until it ends or passes a limit."""
    assert child.stdout
    pipe, poller = child.stdout.fileno(), select.poll()
    poller.register(pipe, select.POLLIN)
    output, is_open = bytearray(), True
    stop: StopCause = ""
    started = checked = time.monotonic()
    room = MAX_DISK_MEGABYTES * 2**20 + sum(map(len, job.files.values())), MAX_ENTRIES + 2 * len(job.files)
    while not stop and (is_open or child.returncode is None):
        if not is_open:
            with suppress(subprocess.TimeoutExpired):
                child.wait(_POLL_SECONDS)
        elif poller.poll(_POLL_SECONDS * 1000):
            output += (chunk := os.read(pipe, 2**16))
            is_open = bool(chunk)
        if len(output) > MAX_PRINTED:
            stop = "printing"
        elif time.monotonic() - started > job.seconds or job.cancelled.is_set():
            stop = "time"
        elif time.monotonic() - checked > _POLL_SECONDS and child.returncode is None:
            stop, checked = _check_room(folder, _split_pid(output)[0], *room), time.monotonic()
    pid, printed = _split_pid(output)
    if not pid and not stop:
        return printed, "unconfinable"
    endings: dict[int | None, StopCause] = {0: "", errno.ENOMEM: "memory"}
    crashed = child.returncode is not None and not 0 <= child.returncode < 128
    ending = endings.get(child.returncode, "crash" if crashed else "error")
    return printed, stop or _check_room(folder, 0, *room) or ending


def _split_pid(output: bytearray) -> tuple[int, str]:
    """Part the process id, which a child prints first once it is confined, from what follows."""
    first, _, rest = output[:MAX_PRINTED].partition(b"\n")
    return (int(first), rest.decode(errors="replace")) if first.isdigit() else (0, output.decode(errors="replace"))


def _check_room(folder: Path, pid: int, size: int, entries: int) -> StopCause:
    """Name the limit on files or threads that a run has passed, if any."""
    with suppress(OSError, IndexError):  # The process may have ended, and then it may list no thread.
        threads = list(Path(f"/proc/{pid}/task").iterdir())
        if len(threads) > MAX_THREADS:
            return "threads"
        # A deleted file takes up the disk while it is mapped or open. Only root may ask for the size of a mapped one.
        if (threads[-1] / "maps").read_bytes().count(b" (deleted)\n") > MAX_DELETED_MAPS:
            return "disk"
        for descriptor in (threads[-1] / "fd").iterdir():
            with suppress(OSError):
                held = descriptor.stat()
                size -= held.st_size if stat.S_ISREG(held.st_mode) and not held.st_nlink else 0
    try:
        for count, (_, found) in enumerate(walk(folder)):
            size -= found.st_size
            if count > entries:
                return "entries"
    except OSError:
        return "entries"
    return "disk" if size < 0 else ""


_SELF_TEST = """
import os, socket
for attempt in (
    lambda: print(open({secret!r}).read()),
    lambda: open({secret!r} + ".new", "w"),
    lambda: socket.socket().connect({address!r}),
    lambda: os.fork() or os._exit(0),
):
    try:
        attempt()
        print("escaped")
    except OSError:
        pass
open("outputs/copy", "w").write(open("given").read())
"""


def find_fault(backend: Backend) -> str:
    """Try a backend on a file and a loopback port that are made for the purpose. Return why it fails, or ""."""
    if sys.platform != "linux":
        return "it needs Linux"
    if backend == "bubblewrap" and not shutil.which("bwrap"):
        return "bwrap is not installed"
    try:
        with tempfile.TemporaryDirectory() as outside, socket.create_server(("127.0.0.1", 0)) as server:
            secret = Path(outside, "secret")
            secret.touch()
            code = _SELF_TEST.format(secret=str(secret), address=server.getsockname())
            run = run_job(backend, SandboxJob(code, {"given": b"text"}))
    except OSError as error:
        return str(error)
    if "escaped" in run.printed:
        return "it let the self-test out"
    return "" if run.files == {"outputs/copy": b"text"} else run.printed.strip().rpartition("\n")[2] or run.stop or "?"


@cache
def choose_backend() -> Backend | None:
    """Return the first backend that passes the self-test, once for each process."""
    backend = next((backend for backend in BACKENDS if not find_fault(backend)), None)
    if backend:
        remove_abandoned()
    return backend
