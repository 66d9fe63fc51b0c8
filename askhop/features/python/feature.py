"""The Python feature gives the `python` tool, and says to the model truthfully what its code will have."""

import asyncio
import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated

from askhop.core.records import Observation, Step
from askhop.core.strings import format_code_block
from askhop.core.tokens import estimate_tokens, shorten
from askhop.core.tool import Tool, ToolError
from askhop.core.tool_arguments import FromText
from askhop.engine.feature import Feature
from askhop.engine.storage_quota import NO_ROOM, has_room
from askhop.engine.turn_context import TurnContext
from askhop.features.python import monty
from askhop.features.python.files_in import gather_inputs, record_reading
from askhop.features.python.files_out import choose_outputs
from askhop.features.python.repairs import repair_code, strip_fence
from askhop.features.python.sandbox import (
    MAX_DISK_MEGABYTES,
    MAX_ENTRIES,
    MAX_PRINTED,
    MAX_THREADS,
    Backend,
    SandboxJob,
    StopCause,
    choose_backend,
    run_job,
)
from askhop.features.skills.skill_files import Skill
from askhop.features.web.reader import Downloads
from askhop.runtime.background import run_in_own_thread
from askhop.runtime.fair_slots import FairSlots
from askhop.settings import Settings

log = logging.getLogger(__name__)

DESCRIPTION = """\
Runs Python in a sandbox, and gives what it prints and its last value. Use it for sums, dates, data analysis, charts \
and making files.
It has numpy, pandas, scipy, matplotlib, Pillow, openpyxl, xlsxwriter, python-docx, python-pptx, typst (writes PDFs), \
pypdf and pypdfium2 (read, merge and render them). It has no network, pip or subprocesses, and {seconds:g} seconds a \
call. Its clock is the user's.
The working folder holds the user's files and those made earlier, under their own names. load_table("name") gives one \
of sql's tables as a DataFrame, with numbers and dates parsed and rows of totals left out.
Files saved in outputs/ go to the user with your answer: do not link to them. Saving a name again replaces that file. \
Files saved in the working folder are kept, and not sent. Variables are not kept between calls."""
LACKING = (
    " This machine has no sandbox for full Python, so there is no pandas or matplotlib, and it cannot make Word, "
    "Excel or PDF files. If the user wants one, say so, and offer a text format such as CSV, Markdown or HTML."
)

MAX_RUNS = 8

_STOPS: dict[StopCause, str] = {
    "time": "The code was stopped at the time limit of {seconds:g} seconds.",
    "memory": "The code was stopped: it needs over {megabytes} MB of memory.",
    "disk": f"The code was stopped: it wrote over {MAX_DISK_MEGABYTES} MB.",
    "entries": f"The code was stopped: it made over {MAX_ENTRIES} files and folders, or one that cannot be read.",
    "printing": f"The code was stopped: it printed over {MAX_PRINTED:,} bytes. Print less, or write a file.",
    "threads": f"The code was stopped: it started over {MAX_THREADS} threads.",
    "crash": "Python crashed. The usual cause is the limit of {megabytes} MB of memory.",
    "unconfinable": "The sandbox could not start, so the code was not run.",
}


@dataclass(frozen=True)
class Python(Feature):
    """Python is the feature that runs code: in the sandbox, or in Monty for a small model or with no backend."""

    settings: Settings
    backend: Backend | None
    skills: Sequence[Skill]
    _slots: FairSlots = field(default_factory=lambda: FairSlots(MAX_RUNS))

    def list_tools(self, ctx: TurnContext, earlier: Mapping[str, Tool]) -> Iterable[Tool]:
        declare = partial(
            Tool,
            "python",
            read_only=True,
            local=True,
            outside_text=False,
            output="computed",
            step=lambda call: Step("calculate", format_code_block(call["code"], "python")),
        )
        if self.backend and ctx.profile.sizes.writes_programs:
            ctx.tool_context.state(Downloads).are_kept = True
            description = DESCRIPTION.format(seconds=self.settings.sandbox.seconds)
            # A run has its own limit, against which its wait for a slot does not count.
            return [declare(description, partial(self._run, self.backend, ctx), timeout=math.inf)]
        run = partial(monty.run_in_monty, self.settings.tools, self._slots, context=ctx.tool_context)
        return [declare(monty.DESCRIPTION + (LACKING if ctx.profile.sizes.writes_programs else ""), run)]

    async def _run(
        self, backend: Backend, ctx: TurnContext, code: Annotated[str, "Python code"], *, from_text: FromText
    ) -> Observation:
        code, hint = repair_code(strip_fence(code)) if from_text else (code, "")
        if not code.strip():
            raise ToolError("Give Python code.")
        limits = self.settings.sandbox
        # A turn's calls run one at a time, so that each has the files of the one before.
        async with ctx.services.lock_for("python", ctx.turn.id), self._slots.hold():
            inputs = await gather_inputs(ctx, code, self.skills)
            job = SandboxJob(code, inputs.files, limits.seconds, limits.megabytes, ctx.tool_context.zone)
            try:
                run = await run_in_own_thread(partial(run_job, backend, job))
            finally:
                job.cancelled.set()
            from_files = await record_reading(ctx, inputs, run.opened)
            files, notes = choose_outputs(run.files, ctx.files)
            if not await has_room(ctx.services, ctx.turn, files, ctx.files):
                files, notes = [], [NO_ROOM]
            for file in files:
                ctx.attach(file)
        if run.stop and "outputs" in code:
            notes.append("No file of this call was kept or sent.")
        if "FileNotFoundError" in run.printed or inputs.left_out:
            notes.append(inputs.describe())
        note = "\n".join(notes)
        cause = _STOPS.get(run.stop, "").format(seconds=limits.seconds, megabytes=limits.megabytes)
        room = ctx.tool_context.result_tokens - estimate_tokens(cause + note + hint) - 20
        printed = await asyncio.to_thread(shorten, run.printed.rstrip(), room)
        text = "\n".join(filter(None, [printed + hint, cause, note])) or monty.NOTHING_PRINTED
        return Observation(text, failed=bool(run.stop), note=note, files=tuple(files), from_files=from_files)


async def find_sandbox() -> Backend | None:
    backend = await asyncio.to_thread(choose_backend)
    if not backend:
        log.warning("No sandbox works on this machine, so Python has no libraries or files. `askhop doctor` says why.")
    return backend
