"""This module puts an export into words, for the Markdown and HTML forms, and lays those out as HTML."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path

from askhop.core.markdown import is_web_address, to_html
from askhop.core.offline_page import fill_page
from askhop.core.records import Claim, Source, Step
from askhop.core.translator import Translator
from askhop.engine.result import Result
from askhop.features.schedules.schedule_wording import summarize
from bot import wording
from bot.export.contents import ExportContents, ExportedFile, Lazy, to_datetime
from memory.turns import Turn
from strategies.evidence.claims import mark_claims


@dataclass(frozen=True)
class Link:
    text: str
    url: str
    """The address is empty unless it is safe to follow."""


@dataclass(frozen=True)
class WordedStep:
    label: str
    text: str
    result_label: str
    result: str
    quote: str
    marks: list[Link]


@dataclass(frozen=True)
class WordedClaim:
    verdict: str
    text: str
    quotes: list[tuple[str, Link]]


@dataclass(frozen=True)
class WordedTurn:
    speaker: str
    time: str
    quoted: str
    question: str
    steps: list[WordedStep]
    answer: str
    """The answer is Markdown. Everything else is plain text."""
    remarks: list[str]
    sources: list[Link]
    claims: list[WordedClaim]
    footer: str


@dataclass(frozen=True)
class Chapter:
    title: str
    time: str
    summary: str
    exchanges: Iterable[WordedTurn]


@dataclass(frozen=True)
class WordedExport:
    title: str
    chapters: Lazy[Chapter]
    lists: dict[str, Sequence[str]]
    """These are the facts, notes and schedules, by their headings."""
    documents: Lazy[tuple[str, str]]
    files: Lazy[ExportedFile]
    """These are the files that askhop made."""


def put_into_words(
    contents: ExportContents, titles: Mapping[str, str], translate: Translator, zone: tzinfo | None
) -> WordedExport:
    def make_chapters() -> Iterator[Chapter]:
        for conversation, turns in contents.conversations:
            started = to_datetime(conversation.started_at, zone)
            yield Chapter(
                conversation.title or translate("export.untitled"),
                f"{translate.format_time(started)} {started:%Z}",
                conversation.summary,
                (_make_exchange(turn, titles, translate, zone) for turn in turns),
            )

    schedules = [summarize(schedule, translate) for schedule in contents.schedules]
    held = {"export.facts": contents.facts, "export.notes": contents.notes, "export.schedules": schedules}
    lists = {translate(key): items for key, items in held.items() if items}
    chapters, files = Lazy(len(contents.conversations), make_chapters), contents.read_files("sent", "kept")
    return WordedExport(translate("export.title"), chapters, lists, contents.documents, files)


def _make_exchange(turn: Turn, titles: Mapping[str, str], translate: Translator, zone: tzinfo | None) -> WordedTurn:
    result = Result.of(turn)
    # A turn that did not finish has sources only in its steps.
    sources = list(result.sources)
    sources += dict.fromkeys(source for step in result.steps for source in step.sources if source not in sources)
    status = "" if turn.status == "answered" else f"{translate(f'export.{turn.status}')} {turn.error}".strip()
    again = translate("export.superseded") if turn.superseded else ""
    return WordedTurn(
        speaker=turn.speaker or translate("export.you"),
        time=translate.format_time(to_datetime(turn.asked_at, zone)),
        quoted="\n\n".join(filter(None, [turn.quoted, _describe_pictures(turn, translate)])),
        question=turn.question,
        steps=[_make_step(step, sources, translate) for step in result.steps],
        answer=mark_claims(turn.answer, turn.claims),
        remarks=[remark for remark in (status, *wording.notices(result, translate), again) if remark],
        sources=[make_link(wording.source_name(source), source) for source in sources],
        claims=[_make_claim(claim, translate) for claim in turn.claims],
        footer=wording.footer(result, titles, translate),
    )


def _describe_pictures(turn: Turn, translate: Translator) -> str:
    is_in_steps = any(step.text == turn.description for step in turn.steps)
    return translate("export.picture", text=turn.description) if turn.has_pictures and not is_in_steps else ""


def _make_step(step: Step, sources: Sequence[Source], translate: Translator) -> WordedStep:
    return WordedStep(
        label=wording.step_label(step, translate),
        text=step.text,
        result_label=wording.result_label(step, translate),
        result=wording.step_outcome(step, "", translate),
        quote=step.quote,
        marks=[make_link(mark, source) for mark, source in wording.marks(step, sources)],
    )


def _make_claim(claim: Claim, translate: Translator) -> WordedClaim:
    quotes = [(quote.text, make_link(wording.attribution(quote), quote.source)) for quote in claim.quotes]
    text = f"{claim.text} ({wording.claim_note(claim, translate)})" if claim.detail else claim.text
    return WordedClaim(translate(f"claims.{claim.verdict}"), text, quotes)


def make_link(text: str, source: Source) -> Link:
    return Link(text, source.url if is_web_address(source.url) else "")


def as_html(transcript: WordedExport, translate: Translator) -> Iterator[str]:
    return fill_page(
        Path(__file__).with_name("export.html"),
        transcript=transcript,
        language=translate.language,
        translate=translate,
        markdown=to_html,
        base64=lambda data: b64encode(data).decode(),
    )
