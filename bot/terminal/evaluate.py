"""This module runs the `askhop eval` commands, and prints their scores."""

import asyncio
import json
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import asdict
from itertools import product
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from askhop.core.context import Judge
from askhop.core.strings import clip, printable
from askhop.core.translator import Failure, Translator
from askhop.evals.corpus import read_paragraphs
from askhop.evals.datasets import BUILT_IN, KnownQuestion, read_questions
from askhop.evals.eval_claims import (
    ClaimScore,
    JudgedClaim,
    LabelledClaim,
    check_item,
    open_judge,
    read_claims,
    score_claims,
)
from askhop.evals.eval_qa import DEFAULT_STRATEGIES, Evaluation, open_evaluation
from askhop.evals.eval_recall import evaluate_recall
from askhop.evals.scorecard import StrategySummary, draw_scorecard, summarize
from askhop.evals.transcripts import RecordedRun, write_whole
from askhop.models.client import ModelClient
from askhop.runtime.logs import redact
from askhop.settings import Settings

FAILED_QUESTIONS = 3
"""A run ends after this many questions in a row with the same error, since the rest would fare no better."""
FAILED_CLAIMS = 3
"""A run ends after this many claims in a row could not be judged."""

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
    """Score strategies on questions with known answers, and return the exit status."""
    file = file or BUILT_IN
    items = read_questions(file)[:limit]
    async with open_evaluation(settings, read_paragraphs(corpus) if corpus else [], out) as evaluation:
        names = list(dict.fromkeys(evaluation.app.strategy(name).name for name in strategies or DEFAULT_STRATEGIES))
        folder = evaluation.folder
        try:
            transcripts = await _ask_all(evaluation, items, names)
        finally:
            evaluation.transcripts.export(folder / "transcripts.jsonl")

    summaries = [summarize(name, [t for t in transcripts if t.strategy == name]) for name in names]
    title = translate("eval.title", model=settings.model.name, file=file.name, count=len(items))
    about = {"model": settings.model.name, "file": file.name, "corpus": corpus and corpus.name, "questions": len(items)}
    report = json.dumps({**about, "strategies": [asdict(s) for s in summaries]}, ensure_ascii=False, indent=2)
    (folder / "scorecard.json").write_text(report + "\n", encoding="utf-8")
    (folder / "scorecard.svg").write_text(draw_scorecard(summaries, title, translate), encoding="utf-8")
    if as_json:
        print(report)
    else:
        _show_scorecard(summaries, title)
    _tell(translate("eval.saved", folder=folder))
    if missing := len(items) * len(names) - sum(summary.answered for summary in summaries):
        _tell(translate("eval.unanswered", count=missing))
    return 1 if missing else 0


async def _ask_all(evaluation: Evaluation, items: Sequence[KnownQuestion], names: Sequence[str]) -> list[RecordedRun]:
    # The run goes question by question, so that a run that is cut short still compares like with like.
    turns = [(item, name, evaluation.load_answered(name, item)) for item, name in product(items, names)]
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


def _show_scorecard(summaries: Sequence[StrategySummary], title: str) -> None:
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


def _format_cells(summary: StrategySummary) -> dict[str, str]:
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


async def run_eval_claims(
    settings: Settings, file: Path, rules: bool, limit: int | None, parallel: int, out: Path | None, as_json: bool
) -> int:
    """Score the model, or the rules, as a judge of claims, and return the exit status."""
    items, folder = read_claims(file)[:limit], out or settings.data_dir / "evals" / "claims"
    try:
        (folder / "work").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Failure("write", file=folder, cause=error.strerror) from None
    async with AsyncExitStack() as stack:
        model = None
        if not rules:
            variable = settings.key_variable(settings.model.base_url, settings.model.api_key_variable)
            model = ModelClient(settings.model, variable)
            await stack.enter_async_context(model.client)
        outcomes = await _check_claims(items, await open_judge(model, folder / "work"), parallel)

    lines = (json.dumps(asdict(outcome), ensure_ascii=False) + "\n" for outcome in outcomes)
    write_whole(folder / "verdicts.jsonl", "".join(lines).encode())
    score, name, errors = score_claims(outcomes), "rules" if rules else settings.model.name, len(items) - len(outcomes)
    if as_json:
        print(json.dumps({"judge": name, "file": file.name, **asdict(score), "errors": errors}, indent=2))
    else:
        print(printable(translate("eval.title", model=name, file=file.name, count=score.claims)))
        print(_describe_claim_score(score))
        if score.unchecked:
            print(translate("eval.claims_unchecked", count=score.unchecked))
    print(translate("eval.claims_saved", folder=folder), file=sys.stderr)
    if errors:
        print(translate("eval.claims_unjudged", count=errors), file=sys.stderr)
    return 1 if errors else 0


async def _check_claims(items: Sequence[LabelledClaim], judge: Judge, parallel: int) -> list[JudgedClaim]:
    waiting, done, failures = iter(enumerate(items)), dict[int, JudgedClaim](), 0

    async def work() -> None:
        nonlocal failures
        for number, item in waiting:
            try:
                done[number], failures = await check_item(item, judge), 0
            except* Failure as errors:
                failures += 1
                print(printable(redact(str(errors.exceptions[0]))), file=sys.stderr)
            if failures >= FAILED_CLAIMS:
                return
            if judge.mode == "model":
                print(f"[{len(done)}/{len(items)}]", file=sys.stderr, flush=True)

    await asyncio.gather(*(work() for _ in range(parallel)))
    return [done[number] for number in sorted(done)]


def _describe_claim_score(score: ClaimScore) -> str:
    low, high = score.interval or (None, None)
    shares = {"accuracy": score.balanced_accuracy, "low": low, "high": high}
    shares |= {"false_alarms": score.false_alarm_rate, "misses": score.miss_rate}
    shown = {name: "-" if share is None else f"{share:.0%}" for name, share in shares.items()}
    return translate("eval.claims_score", **shown, supported=score.supported, others=score.claims - score.supported)


async def run_eval_recall(settings: Settings, file: Path, as_json: bool) -> None:
    """Print how much of the evidence for a question memory brings back."""
    figures = await evaluate_recall(settings, file)
    lines = (f"{name}: {value}" for name, value in figures.items())
    print(json.dumps(figures, indent=2) if as_json else "\n".join(lines))
