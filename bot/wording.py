"""This module puts steps, sources and results into words, in the same way for every channel."""

from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

from askhop.core.context import Strategy
from askhop.core.records import ATTACHMENT_STEPS, Claim, Passage, Source, Step
from askhop.core.strings import clip
from askhop.core.translator import Translator
from askhop.engine.result import Result
from askhop.features.claims.counting import CHECKING, count_claims
from memory.usage import Spent

MAX_WARNINGS = 3


def step_label(step: Step, translate: Translator) -> str:
    return translate("step.label", name=translate.get(f"step.{step.kind}", step.kind))


def result_label(step: Step, translate: Translator) -> str:
    return translate("step.label", name=translate.get(f"result.{step.kind}", translate("result.other")))


def step_result(step: Step, translate: Translator) -> str:
    """Return a step's result. A failed call's is written for the model, so it is shown only to readers of English."""
    if step.status == "failed" and step.cause and translate.language != "en":
        return translate(f"cause.{step.cause}")
    return step.result


def step_outcome(step: Step, marks: str, translate: Translator) -> str:
    """Return a step's result, the marks of its sources and its status, as one line of plain text."""
    return " ".join(filter(None, [step_result(step, translate), marks, status_note(step, translate)]))


def status_note(step: Step, translate: Translator) -> str:
    """Return what a reader must know beside a step's result, such as that nothing was found."""
    return translate.get(f"status.{step.status}")


def marks(step: Step, sources: Sequence[Source]) -> list[tuple[str, Source]]:
    return [(f"[{sources.index(source) + 1}]", source) for source in dict.fromkeys(step.sources)]


def source_name(source: Source) -> str:
    # A page chooses its own title, so the host is shown too.
    try:
        host = (urlsplit(source.url).hostname or "").removeprefix("www.")
    except ValueError:
        host = ""
    name = " ".join(source.title.split())
    return f"{clip(name, 50)} ({host})" if name and host else clip(name, 80) or host


def notices(result: Result, translate: Translator) -> list[str]:
    # Running out of budget is one way of being partial, and says more.
    hidden = "partial" if "out_of_budget" in result.notices else ""
    texts = (translate.get(f"notice.{name}") for name in result.notices if name != hidden)
    return [text for text in texts if text]


def title(strategy: str, titles: Mapping[str, str], translate: Translator) -> str:
    return translate.get(f"title.{strategy}", titles.get(strategy, strategy))


def is_plain_reply(result: Result, default_strategy: str) -> bool:
    """Say whether a reply needs no footer and no buttons: it used no tool, cites nothing and is whole."""
    has_worked = any(step.kind not in ATTACHMENT_STEPS for step in result.steps)
    has_more_to_say = result.error or result.sources or result.claims or result.notices
    return result.strategy == default_strategy and not (has_worked or has_more_to_say)


def footer(result: Result, titles: Mapping[str, str], translate: Translator) -> str:
    way = " → ".join(title(name, titles, translate) for name in (result.strategy, result.route) if name)
    count = len(result.steps)
    steps = [translate("answer.steps", count=count)] if count else []
    return " · ".join(
        filter(None, [way, *steps, translate("answer.seconds", seconds=result.seconds), tally(result, translate)])
    )


def tally(result: Result, translate: Translator) -> str:
    return translate("claims.checking") if CHECKING in result.notices else count_claims(result.claims, translate)


def warnings(result: Result, translate: Translator, limit: int = MAX_WARNINGS) -> list[str]:
    """Say what the sources do say of each claim that is marked in the answer. Contradictions come first."""
    marked = [claim for claim in result.claims if claim.is_marked and claim.end]
    marked.sort(key=lambda claim: claim.verdict != "contradicted")
    lines = list(dict.fromkeys(_write_warning(claim, translate) for claim in marked))
    if len(lines) <= limit:
        return lines
    return [*lines[:limit], translate("claims.more_warnings", count=len(lines) - limit)]


def _write_warning(claim: Claim, translate: Translator) -> str:
    head = translate(f"claims.warning_{claim.verdict}", claim=clip(claim.text.rstrip(".。"), 80))
    said = [translate("claims.says", source=attribution(q), quote=clip(q.text, 250)) for q in claim.quotes[:1]]
    return " ".join(filter(None, [head, claim_note(claim, translate), *said]))


def attribution(quote: Passage) -> str:
    return ", ".join(filter(None, [source_name(quote.source), quote.date]))


def claim_note(claim: Claim, translate: Translator) -> str:
    """Say what fails in a claim, or why it has no quote."""
    if claim.detail:
        return translate("claims.lacking", words=claim.detail) if claim.by_rules else claim.detail
    if claim.quote or claim.verdict == "common":
        return ""
    return translate("claims.no_verdict" if claim.verdict == "unchecked" and not claim.by_rules else "claims.no_quote")


def description(strategy: Strategy, translate: Translator) -> str:
    return strategy.description or translate.get(f"strategy.{strategy.name}", strategy.title)


def spending(rows: Sequence[Spent], translate: Translator) -> str:
    tokens, cost = sum(row.tokens for row in rows), sum(row.cost for row in rows)
    total = translate("usage.priced" if cost else "usage.tokens", tokens=tokens, cost=cost)
    counts = {
        "usage.cached": sum(row.cached_tokens for row in rows),
        "usage.cache_writes": sum(row.cache_write_tokens for row in rows),
        "usage.thinking": sum(row.thinking_tokens for row in rows),
        "usage.unpriced": sum(row.tokens for row in rows if cost and not row.cost),
    }
    parts = [translate(key, tokens=count) for key, count in counts.items() if count]
    return f"{total} ({', '.join(parts)})" if parts else total
