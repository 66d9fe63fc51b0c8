"""`askhop eval claims`: scores the model, or the rules, as a judge of claims."""

import asyncio
import json
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import asdict
from pathlib import Path

from askhop.core.context import Judge
from askhop.core.translator import Failure, Translator
from askhop.evals.claims import (
    ClaimScore,
    JudgedClaim,
    LabelledClaim,
    check_item,
    open_judge,
    read_claims,
    score_claims,
)
from askhop.evals.transcripts import write_whole
from askhop.models.client import ModelClient
from askhop.runtime.logs import redact
from askhop.settings import Settings
from bot.terminal.screen import printable

MAX_FAILURES = 3
"""After this many in a row, the rest would fare no better."""

translate = Translator()


async def run_eval_claims(
    settings: Settings, file: Path, rules: bool, limit: int | None, parallel: int, out: Path | None, as_json: bool
) -> int:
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
        outcomes = await _check_all(items, await open_judge(model, folder / "work"), parallel)

    lines = (json.dumps(asdict(outcome), ensure_ascii=False) + "\n" for outcome in outcomes)
    write_whole(folder / "verdicts.jsonl", "".join(lines).encode())
    score, name, errors = score_claims(outcomes), "rules" if rules else settings.model.name, len(items) - len(outcomes)
    if as_json:
        print(json.dumps({"judge": name, "file": file.name, **asdict(score), "errors": errors}, indent=2))
    else:
        print(
            printable(translate("eval.title", model=name, file=file.name, count=score.claims)),
            _describe(score),
            sep="\n",
        )
        if score.by_rules and not rules:
            print(translate("eval.claims_by_rules", count=score.by_rules))
    print(translate("eval.claims_saved", folder=folder), file=sys.stderr)
    if errors:
        print(translate("eval.claims_unjudged", count=errors), file=sys.stderr)
    return 1 if errors else 0


async def _check_all(items: Sequence[LabelledClaim], judge: Judge, parallel: int) -> list[JudgedClaim]:
    waiting, done, failures = iter(enumerate(items)), dict[int, JudgedClaim](), 0

    async def work() -> None:
        nonlocal failures
        for number, item in waiting:
            try:
                done[number], failures = await check_item(item, judge), 0
            except* Failure as errors:
                failures += 1
                print(printable(redact(str(errors.exceptions[0]))), file=sys.stderr)
            if failures >= MAX_FAILURES:
                return
            if judge.mode == "model":
                print(f"[{len(done)}/{len(items)}]", file=sys.stderr, flush=True)

    await asyncio.gather(*(work() for _ in range(parallel)))
    return [done[number] for number in sorted(done)]


def _describe(score: ClaimScore) -> str:
    low, high = score.interval or (None, None)
    shares = {"accuracy": score.balanced_accuracy, "low": low, "high": high}
    shares |= {"false_alarms": score.false_alarm_rate, "misses": score.miss_rate}
    shown = {name: "-" if share is None else f"{share:.0%}" for name, share in shares.items()}
    return translate("eval.claims_score", **shown, supported=score.supported, others=score.claims - score.supported)
