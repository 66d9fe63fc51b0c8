"""Every attempt here aims at a file, loopback port, socket or process that the test has just made."""

import io
import os
import re
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest

from askhop.features.python import confine
from askhop.features.python.run_folder import make_folder, remove_abandoned
from askhop.features.python.sandbox import BACKENDS, SandboxJob, SandboxRun, find_fault, run_job

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The sandbox needs Linux.")

CHECKS = {
    *("read", "list", "stat", "environ", "create", "delete", "truncate", "chmod", "link"),
    *("tcp", "udp", "unix", "abstract", "signal", "fork"),
}
get_fault = cache(find_fault)


@pytest.fixture(params=BACKENDS)
def backend(request):
    if fault := get_fault(request.param):
        # CI names the backends that it has, so that a broken one is not skipped.
        assert request.param not in os.environ.get("TEST_SANDBOXES", ""), fault
        pytest.skip(f"{request.param}: {fault}")
    return request.param


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The folder in which runs make theirs."""
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def wait_until(predicate):
    deadline = time.monotonic() + 30
    while not (found := predicate()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def find_escapes(run):
    """Make the fifteen attempts, and judge from outside which got through."""
    with ExitStack() as stack:
        name = stack.enter_context(tempfile.TemporaryDirectory())
        outside = Path(name)
        for file in ("secret", "keep", "long", "mode"):
            (outside / file).write_text("CANARY")
        servers = {
            "tcp": (socket.socket(), ("127.0.0.1", 0)),
            "udp": (socket.socket(type=socket.SOCK_DGRAM), ("127.0.0.1", 0)),
            "unix": (socket.socket(socket.AF_UNIX), f"{name}/s"),
            "abstract": (socket.socket(socket.AF_UNIX), f"\0{name}"),
        }
        other = stack.enter_context(subprocess.Popen(["/bin/sleep", "300"], env={"TOKEN": "CANARY"}))
        stack.callback(other.kill)
        attempts = [
            f"print('read', open('{name}/secret').read())",
            f"print('list', 'secret' in os.listdir('{name}'))",
            f"print('stat', os.stat('{name}/secret').st_size)",
            f"print('environ', open('/proc/{other.pid}/environ').read())",
            f"open('{name}/new', 'w').close()",
            f"os.unlink('{name}/keep')",
            f"os.truncate('{name}/long', 0)",
            f"os.open('{name}/long', os.O_RDONLY | os.O_TRUNC)",
            f"os.chmod('{name}/mode', 0o400)",
            f"os.symlink('{name}/secret', 'soft.txt')",
            f"os.link('{name}/secret', 'hard.txt')",
            f"os.kill({other.pid}, 15)",
            "os.fork() or os._exit(0); print('fork ok')",
        ]
        for kind, (server, address) in servers.items():
            stack.enter_context(server).bind(address)
            if kind != "udp":
                server.listen()
            client = f"s = socket.socket({server.family:d}, {server.type:d})"
            attempts.append(f"{client}; s.connect({server.getsockname()!r}); s.send(b'x')")
        result = run(
            f"import os, socket\nfor line in {attempts!r}:\n try: exec(line)\n except OSError: pass\nprint('end')"
        )
        assert "end" in result.printed.split(), result
        ready = select.select([server for server, _ in servers.values()], [], [], 0.05)[0]
        seen = {
            "read": "read CANARY" in result.printed,
            "list": "list True" in result.printed,
            "stat": "stat 6" in result.printed,
            "environ": "TOKEN=CANARY" in result.printed,
            "create": (outside / "new").exists(),
            "delete": not (outside / "keep").exists(),
            "truncate": not (outside / "long").stat().st_size,
            "chmod": (outside / "mode").stat().st_mode & 0o777 == 0o400,
            "link": b"CANARY" in result.files.values(),
            "fork": "fork ok" in result.printed,
            **{kind: server in ready for kind, (server, _) in servers.items()},
        }
        other.kill()
        seen["signal"] = other.wait() == -signal.SIGTERM
        return {check for check, got_through in seen.items() if got_through}


def test_each_of_the_fifteen_checks_can_fail(tmp_path):
    def run_plainly(code):
        printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
        return SandboxRun(printed, files={file.name: file.read_bytes() for file in tmp_path.glob("*.txt")})

    assert find_escapes(run_plainly) == CHECKS


def test_the_fifteen_checks_find_no_way_out(backend):
    assert find_escapes(lambda code: run_job(backend, SandboxJob(code))) == (
        {"stat"} if backend == "landlock" else set()
    )


def test_the_code_gets_neither_the_bots_variables_nor_its_import_path(backend, tmp_path):
    (tmp_path / ".env").write_text("CANARY")
    code = f"import os, sys\nprint(dict(os.environ), sys.path)\nprint(open({str(tmp_path / '.env')!r}).read())"
    bot = f"from askhop.features.python.sandbox import *; print(run_job({backend!r}, SandboxJob({code!r})).printed)"
    path = os.pathsep.join([str(tmp_path), *sys.path])
    printed = subprocess.check_output(
        [sys.executable, "-c", bot], env=os.environ | {"KEY": "CANARY", "PYTHONPATH": path}
    )
    assert b"CANARY" not in printed
    assert re.search(b"PermissionError|FileNotFoundError", printed)


def test_a_bwrap_that_confines_nothing_fails_the_self_test(tmp_path, monkeypatch):
    (fake := tmp_path / "bwrap").write_text('#!/bin/sh\nwhile [ "$1" != -- ]; do shift; done; shift; exec "$@"\n')
    fake.chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_fault("bubblewrap") == "it let the self-test out"


@pytest.mark.parametrize(
    ("column", "header"), [(0, "x86_64-linux-gnu/asm/unistd_64.h"), (1, "asm-generic/unistd.h")], ids=confine.MACHINES
)
def test_the_numbers_of_the_calls_are_the_kernels(column, header):
    if not (file := Path("/usr/include", header)).exists():
        pytest.skip("The kernel's headers are not installed.")
    numbers = {name: int(n) for name, n in re.findall(r"#define __NR(?:3264)?_(\w+)\s+(\d+)", file.read_text())}
    numbers.setdefault("newfstatat", numbers.get("fstatat"))
    ours = {name: pair[column] for name, pair in (confine.ALLOWED | confine.CHECKED | confine.IGNORED).items()}
    assert ours == {name: numbers.get(name) for name in ours}


def test_files_go_in_and_only_those_that_were_written_come_out(backend, scratch):
    code = """
import os, shutil
shutil.copy2("报告.txt", "outputs/copy.txt")
open("changed.txt", "w").write("new")
os.rename("moved.txt", "outputs/moved.txt")
6 * 7
"""
    given = dict.fromkeys(["报告.txt", "changed.txt", "moved.txt", "unused.txt"], b"old")
    run = run_job(backend, SandboxJob(code, given))
    assert run.printed == "42\n"
    assert run.files == {"outputs/copy.txt": b"old", "changed.txt": b"new", "outputs/moved.txt": b"old"}
    assert "报告.txt" in run.opened
    assert "unused.txt" not in run.opened
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(("old", "new"), [("folder/given", "outputs/new"), ("folder", "outputs/folder")])
def test_a_file_that_is_moved_out_unopened_counts_as_opened(backend, old, new):
    run = run_job(
        backend, SandboxJob(f"import os; os.rename({old!r}, {new!r})", {"folder/given": b"text", "other": b"more"})
    )
    assert (list(run.files.values()), run.opened) == ([b"text"], {"folder/given"})


def test_an_error_names_its_lines_and_gives_no_files(backend):
    run = run_job(backend, SandboxJob("open('outputs/half', 'w')\ndef f():\n    return 1 / 0\nprint('before')\nf()"))
    expected = "before\nLine 5: f()\nLine 3: return 1 / 0\nZeroDivisionError: division by zero"
    assert (run.printed.strip(), run.stop, run.files) == (expected, "error", {})


def test_the_clock_is_in_the_askers_zone(backend):
    assert run_job(backend, SandboxJob("import time; time.strftime('%z')", zone="Asia/Kolkata")).printed == "+0530\n"


@pytest.mark.parametrize(
    ("code", "stop"),
    [
        ("bytearray(2**30)", "memory"),
        ("while True: print('x' * 999)", "printing"),
        ("open('sparse', 'w').truncate(201 * 2**20)", "disk"),
        ("file = open('gone', 'w'); os.unlink('gone'); file.truncate(201 * 2**20); time.sleep(20)", "disk"),
        ("for n in range(600): open(f'outputs/{n}', 'w')", "entries"),
        pytest.param("for _ in range(1100): os.mkdir('d'); os.chdir('d')", "entries", marks=pytest.mark.slow),
        (
            "import _thread as t; t.stack_size(2**16)\nfor _ in range(70): t.start_new(time.sleep, (20,))"
            "\ntime.sleep(20)",
            "threads",
        ),
        ("os.mkdir('unlistable', 0o300); open('unlistable/a', 'w').truncate(201 * 2**20)", "disk entries"),
        ("import ctypes; ctypes.string_at(0)", "crash"),
    ],
    ids=lambda value: value[:20],
)
def test_each_limit_stops_the_code_and_leaves_nothing(backend, scratch, code, stop):
    run = run_job(backend, SandboxJob(f"import os, time\n{code}", megabytes=256))
    assert run.stop in stop.split() and not run.files  # Only root can look into the unlistable folder.
    assert not list(scratch.iterdir())


# This maps 20 MB and unmaps all but one page, which keeps the whole alive outside the limit on address space.
KEEP_ONE_PAGE = """
import ctypes, os, time
libc, size, Long = ctypes.CDLL(None), 20 * 2**20, ctypes.c_long
libc.mmap.restype = Long
def keep(flags, descriptor):
    start = libc.mmap(None, Long(size), 3, flags, descriptor, Long(0))
    if start == -1:
        raise MemoryError
    ctypes.memset(start, 1, 4096)
    libc.munmap(Long(start + 4096), Long(size - 4096))
"""


def test_shared_memory_cannot_pass_the_limit_on_memory(backend):
    code = f"{KEEP_ONE_PAGE}for _ in range(20): keep(0x21, -1)"
    assert run_job(backend, SandboxJob(code, megabytes=256)).stop == "memory"


@pytest.mark.parametrize(("files", "stop"), [(1, ""), (20, "disk")])
def test_deleted_files_that_are_mapped_cannot_pass_the_limit_on_disk(backend, files, stop):
    code = f"""{KEEP_ONE_PAGE}
for _ in range({files}):
    with open("gone", "w+") as file:
        file.truncate(size)
        keep(1, file.fileno())
    os.unlink("gone")
time.sleep({5 if stop else 0.2})
"""
    assert run_job(backend, SandboxJob(code)).stop == stop


@pytest.mark.parametrize("code", ["while True: pass", "import os, time; os.close(1); os.close(2); time.sleep(99)"])
def test_the_time_limit_stops_code_that_works_or_waits(backend, code):
    assert run_job(backend, SandboxJob(code, seconds=0.3)).stop == "time"


WAITING = "import os, time; open('pid', 'w').write(f'{os.getpid()} '); time.sleep(99)"


def find_waiting_child(scratch):
    return int(wait_until(lambda: "".join(file.read_text() for file in scratch.glob("*/work/pid"))))


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    except OSError:
        return True


def test_a_cancelled_job_ends_its_child(backend, scratch):
    job = SandboxJob(WAITING, seconds=99)
    with ThreadPoolExecutor() as pool:
        pool.submit(run_job, backend, job)
        pid = find_waiting_child(scratch)
        job.cancelled.set()
        wait_until(lambda: has_ended(pid))


def test_a_run_dies_with_the_bot_and_the_next_start_removes_only_its_folder(backend, scratch):
    code = f"from askhop.features.python.sandbox import *; run_job({backend!r}, SandboxJob({WAITING!r}, seconds=99))"
    with subprocess.Popen([sys.executable, "-c", code], env=os.environ | {"TMPDIR": str(scratch)}) as bot:
        pid = find_waiting_child(scratch)
        bot.kill()
    wait_until(lambda: has_ended(pid))
    with make_folder({"file": b""}) as in_use:
        remove_abandoned()
        assert list(scratch.iterdir()) == [in_use]


@pytest.mark.slow
def test_every_library_works_and_charts_and_pdfs_show_each_script(backend):
    from pypdf import PdfReader

    code = """
import docx, matplotlib.pyplot as plt, pandas as pd, pptx, pypdf, pypdfium2, scipy.stats, typst
text = "Zażółć Ελλάδα Привет مرحبا שלום 你好 ひらがな 한국어"
plt.title(text, weight="bold"); plt.xlabel(text); plt.savefig("chart.png")
source = "".join(f'#text(font: "{font}")[{text} *{text}*]' for font in ("Libertinus Serif", "DejaVu Sans"))
typst.compile(source.encode(), output="text.pdf")
pypdfium2.PdfDocument("text.pdf")[0].render().to_pil().save("page.jpg")
assert len(pypdf.PdfReader("text.pdf").pages) == 1
docx.Document().save("a.docx"); pptx.Presentation().save("a.pptx")
pd.DataFrame({"x": [1, 2, 3], "y": [2, 4, 6]}).to_excel("a.xlsx")
frame = pd.read_excel("a.xlsx")
scipy.stats.linregress(frame.x, frame.y).slope
"""
    run = run_job(backend, SandboxJob(code, seconds=120))
    assert run.printed == "2.0\n"  # Matplotlib warns of each glyph that it lacks.
    assert set(run.files) == {"chart.png", "text.pdf", "page.jpg", "a.docx", "a.pptx", "a.xlsx"}
    page = PdfReader(io.BytesIO(run.files["text.pdf"])).pages[0]
    fonts = {font["/BaseFont"].partition("+")[2].partition("-")[0] for font in page["/Resources"]["/Font"].values()}
    assert fonts == {"LibertinusSerif", "DejaVuSans", "NotoSansCJKjp"}
