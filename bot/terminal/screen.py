"""This module shows a turn in the terminal as it happens, and saves the files of its answer."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import gettempdir, mkdtemp
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from askhop.core.records import File, Source, Step
from askhop.core.strings import printable
from askhop.core.translator import Failure, Translator
from askhop.engine.approvals import ApprovalRequest
from askhop.engine.feature import Announcement
from askhop.engine.result import Result
from bot import wording
from bot.citing import list_marks, word_citations
from strategies.evidence.claims import mark_claims


def print_verdict(result: Result, translate: Translator) -> None:
    """Print the result of the check of claims. It follows the answer, since printed text cannot be edited."""
    for line in wording.warnings(result, translate, limit=len(result.claims)):
        print(printable(line), flush=True)
    if result.claims:
        print(wording.tally(result, translate), file=sys.stderr)


class Screen:
    """A Screen prints steps to standard error, and the answer to standard output as the model's own Markdown."""

    def __init__(self, translate: Translator) -> None:
        self._translate = translate
        self._console = Console(stderr=True, soft_wrap=True)
        self._spinner = Spinner("dots")
        self._live = Live(self._spinner, console=self._console, transient=True, redirect_stdout=False)
        self._heading: tuple[int, str] | None = None

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave the terminal to a prompt for the length of the block."""
        self._live.stop()
        yield
        self.__enter__()

    def step(self, step: Step, sources: Sequence[Source]) -> None:
        # Parallel steps end out of order, so a result that does not follow its step repeats it.
        if self._heading != (step.number, step.text):
            self._heading = step.number, step.text
            self._line(wording.step_label(step, self._translate), step.text, "bold cyan")
        marks = "".join(list_marks(step.sources, sources, self._translate))
        if outcome := wording.step_outcome(step, marks, self._translate):
            self._line(wording.result_label(step, self._translate), outcome, "bold green")

    def preview(self, text: str, *, tentative: bool = False) -> None:
        self._live.update(Text(printable(text[-1000:]), overflow="fold", no_wrap=False) if text else self._spinner)

    def finish(self, result: Result, titles: Mapping[str, str]) -> None:
        self._live.stop()
        if result.error:
            self._console.print(Text(printable(result.error), "red"))
            return
        if result.steps:
            self._console.print()
        answer, cited = word_citations(mark_claims(result.answer, result.claims), result.sources, self._translate)
        lines = [
            answer,
            *wording.warnings(result, self._translate),
            *wording.notices(result, self._translate),
        ]
        lines += [f"[{n}] {source.title} {source.url}".rstrip() for n, source in cited.items()]
        print(printable("\n".join(lines)), flush=True)
        for path in save_files(result.files):
            print(self._translate("answer.file_saved", path=path), flush=True)
        self._console.print(Text(wording.footer(result, titles, self._translate), "dim"))

    def _line(self, label: str, text: str, style: str) -> None:
        gap = "\n" if text.startswith("```") else " "
        self._console.print(Text.assemble((printable(label), style), gap, printable(text)))


def save_files(files: Sequence[File]) -> list[Path]:
    """Save files in a new private folder, where a name that a model chose can overwrite nothing."""
    if not files:
        return []
    try:
        folder = Path(mkdtemp(prefix="askhop-"))
        for file in files:
            (folder / file.name).write_bytes(file.data)
    except OSError as error:
        raise Failure("write", file=error.filename or gettempdir(), cause=error.strerror) from None
    return [folder / file.name for file in files]


async def announce(announcement: Announcement) -> None:
    """Print an announcement to standard error, since standard output is for the answer."""
    translate = Translator()
    hint = translate("terminal.offer_hint" if isinstance(announcement, ApprovalRequest) else "terminal.forget_hint")
    print(printable(f"{announcement.describe(translate)}\n{hint}"), file=sys.stderr, flush=True)
