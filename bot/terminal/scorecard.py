"""`askhop eval qa`: scores strategies on questions with known answers."""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict
from itertools import product
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from askhop.core.strings import clip
from askhop.core.translator import Translator
from askhop.evals.chart import draw_chart
from askhop.evals.corpus import read_paragraphs
from askhop.evals.qa import DEFAULT_STRATEGIES, Evaluation, open_evaluation
from askhop.evals.questions import BUILT_IN, Item, read_questions
from askhop.evals.summary import Summary, summarise
from askhop.evals.transcripts import RecordedRun
from askhop.settings import Settings
from bot.terminal.screen import printable

FAILED_QUESTIONS = 3
"""After this many in a row with one and the same error, the rest would fare no better."""

translate = Translator()


async def run_eval_qa(
    settings: Settings,
    file: Path | None,
    strategies: list[str],
    corpus: Path | None,
    limit: int | None,
    out: Path | None,
    as_json: bool,
) -> int:
    file = file or BUILT_IN
    items = read_questions(file)[:limit]
    named = [name.strip() for names in strategies for name in names.split(",") if name.strip()]
    async with open_evaluation(settings, read_paragraphs(corpus) if corpus else [], out) as evaluation:
        names = list(dict.fromkeys(evaluation.app.strategy(name).name for name in named or DEFAULT_STRATEGIES))
        folder = evaluation.folder
        try:
            transcripts = await _ask_all(evaluation, items, names)
        finally:
            evaluation.transcripts.export(folder / "transcripts.jsonl")

    summaries = [summarise(name, [t for t in transcripts if t.strategy == name]) for name in names]
    title = translate("eval.title", model=settings.model.name, file=file.name, count=len(items))
    about = {"model": settings.model.name, "file": file.name, "corpus": corpus and corpus.name, "questions": len(items)}
    report = json.dumps({**about, "strategies": [asdict(s) for s in summaries]}, ensure_ascii=False, indent=2)
    (folder / "scorecard.json").write_text(report + "\n", encoding="utf-8")
    (folder / "scorecard.svg").write_text(draw_chart(summaries, title, translate), encoding="utf-8")
    if as_json:
        print(report)
    else:
        _show(summaries, title)
    _tell(translate("eval.saved", folder=folder))
    if missing := len(items) * len(names) - sum(summary.answered for summary in summaries):
        _tell(translate("eval.unanswered", count=missing))
    return 1 if missing else 0


async def _ask_all(evaluation: Evaluation, items: Sequence[Item], names: Sequence[str]) -> list[RecordedRun]:
    # Question by question, so that a run that is cut short still compares like with like.
    turns = [(item, name, evaluation.kept(name, item)) for item, name in product(items, names)]
    done = [kept for _, _, kept in turns if kept]
    _tell(translate("eval.start", kept=len(done), total=len(turns), folder=evaluation.folder))
    failures: dict[str, set[str]] = {}
    for item, name in [(item, name) for item, name, kept in turns if not kept]:
        transcript = await evaluation.ask(name, item)
        done.append(transcript)
        error = transcript.result.error if transcript.result else ""
        verdict = "error" if error else "right" if transcript.score and transcript.score.right else "wrong"
        detail = error or clip(" ".join(item.question.split()), 60)
        counts = {"done": len(done), "total": len(turns), "seconds": transcript.seconds}
        _tell(translate("eval.progress", **counts, strategy=name, verdict=translate(f"eval.{verdict}"), detail=detail))
        failures = {error: failures.get(error, set()) | {item.question}} if error else {}
        if len(failures.get(error, ())) == FAILED_QUESTIONS:
            break
    return done


def _show(summaries: Sequence[Summary], title: str) -> None:
    rows = [_format_cells(summary) for summary in summaries]
    optional = ("evidence", "confirmed")
    columns = [name for name in rows[0] if name not in optional or any(row[name] != "-" for row in rows)]
    table = Table(box=box.SIMPLE_HEAD, padding=0, show_edge=False)
    for name in columns:
        table.add_column(translate(f"eval.{name}_column"), justify="left" if name == "strategy" else "right")
    for row in rows:
        table.add_row(*(row[name] for name in columns))
    console = Console()
    # A narrow terminal may wrap a line, but must not cut a figure.
    console.width = max(console.width, 120)
    console.print(Text(printable(title), "bold"), table)
    console.print(Text(translate("eval.key"), "dim"))
    for name in optional:
        if name in columns:
            console.print(Text(translate(f"eval.{name}_key"), "dim"))


def _format_cells(summary: Summary) -> dict[str, str]:
    def shown(value: float | None, form: str) -> str:
        return "-" if value is None else format(value, form)

    return {
        "strategy": summary.strategy,
        "right": f"{summary.right}/{summary.answered}",
        "accuracy": shown(summary.accuracy, ".0%"),
        "interval": "-".join(f"{end:.0%}" for end in summary.interval or ()) or "-",
        "f1": shown(summary.f1, ".2f"),
        "evidence": shown(summary.evidence, ".0%"),
        "confirmed": shown(summary.confirmed, ".0%"),
        "fallbacks": str(summary.fallbacks),
        "errors": str(summary.errors),
        "calls": shown(summary.calls, ".1f"),
        "tokens": shown(summary.tokens, ",.0f"),
        "seconds": shown(summary.seconds, ".1f"),
    }


def _tell(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)
