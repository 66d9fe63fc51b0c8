import asyncio
import os
import sys
import time
from pathlib import Path

import pytest

from askhop.runtime.child_process import MAX_MEMORY, ChildError, LimitExceeded, run_in_child

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="relies on Linux's limits and on /proc")


def children():
    """Return the children that this process has running."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            ours = f"PPid:\t{os.getpid()}\n" in (process / "status").read_text()
            if ours and b"askhop.runtime.child_process" in (process / "cmdline").read_bytes():
                found.append(process)
        except OSError:
            continue
    return found


async def test_what_a_function_prints_does_not_spoil_its_result():
    assert await run_in_child(os.write, 1, b"noise") == 5


async def test_an_exception_comes_back_with_its_text():
    with pytest.raises(ChildError, match=r"ValueError: invalid literal .* 'ten'"):
        await run_in_child(int, "ten")


@on_linux
@pytest.mark.parametrize(("function", "argument", "seconds"), [(time.sleep, 60, 0.05), (bytearray, MAX_MEMORY, 60)])
async def test_a_child_that_hangs_or_swells_is_ended(function, argument, seconds):
    with pytest.raises(LimitExceeded):
        await run_in_child(function, argument, seconds=seconds)
    assert children() == []


@on_linux
async def test_two_capped_children_run_without_secrets_and_die_when_cancelled(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    tasks = [asyncio.create_task(run_in_child(time.sleep, 60)) for _ in range(3)]
    async with asyncio.timeout(20):
        while sum(str(MAX_MEMORY) in (child / "limits").read_text() for child in children()) < 2:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    assert [b"sk-secret" in (child / "environ").read_bytes() for child in children()] == [False, False]
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
    assert children() == []
