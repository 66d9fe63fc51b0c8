"""Self-Ask with search (Press et al., 2022, "Measuring and Narrowing the Compositionality Gap").

The model asks itself follow-up questions and we answer each from the web. Unlike the paper, we also search the whole
question if nothing private bears on it, and a last call writes the answer from the steps and the passages behind them:
short intermediate answers lose evidence.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import groupby, zip_longest

from askhop.core.context import Context
from askhop.core.records import Answer, Message, Passage, Step
from askhop.core.strings import fold_text
from strategies.evidence.answers import answer_from
from strategies.evidence.bridge import find_named, search_with_bridge
from strategies.evidence.links import LinkedPages, read_links
from strategies.evidence.lookup import Finding, look_up, recall_passages, write_query
from strategies.evidence.support import Support
from strategies.parsing.labels import Field, Labels
from strategies.parts.conclusion import conclude
from strategies.parts.limits import take_within
from strategies.parts.prompts import DATA_ONLY, ask_in_full, example, is_chinese, prompt, question_with_context

MAX_FOLLOW_UPS, SMALL_MAX_FOLLOW_UPS = 10, 6
MAX_QUERY = 400
SMALL_FINAL_PASSAGES = 4

INSTRUCTIONS = f"""\
Answer the question by asking simple follow-up questions, one at a time. Each is looked up on the web, so it asks for \
one fact and names its subject in full. Look up every fact, even one that you know. Write "Follow up:" and a question, \
or "So the final answer is:" and the answer. Keep these labels, and write the rest in the language of the question. \
{DATA_ONLY}"""

EXAMPLES = [
    *example(
        "Question: Write to my neighbour that I will water her plants.",
        "Are follow up questions needed here: No.\nSo the final answer is: Hello,\n\nI will gladly water your plants "
        "while you are away. Just leave me a key, and a note of any that need special care.\n\nHave a good trip!",
    ),
    *example(
        "Question: It is 9 May 2025. How did yesterday's best Tokyo sector compare with the market, and why?",
        "Are follow up questions needed here: Yes.\nFollow up: Which Tokyo sector rose most on 8 May 2025?",
        "Intermediate answer: Shipping rose most, by 4%.",
        "Follow up: How much did the Topix index move on 8 May 2025?",
        "Intermediate answer: It rose by 1%.",
        "Follow up: Why did Tokyo shipping stocks rise on 8 May 2025?",
        "Intermediate answer: Freight rates had jumped, and one large line raised its dividend.",
        "So the final answer is: Shipping led the market on 8 May. It rose by 4%, against 1% for the Topix.\n\n"
        "Two things drove it. Freight rates had jumped, which lifts what every line earns. "
        "One large line also raised its dividend.",
    ),
]

# Of one, two and no steps, and of several wordings: a small model copies the nearest example's shape.
SMALL_EXAMPLES = [
    *example(
        "Question: Say thank you in French.",
        "Are follow up questions needed here: No.\nSo the final answer is: Merci.",
    ),
    *example(
        "Question: It is 9 May 2025. How large was yesterday's turnover in the Tokyo sector that rose most?",
        "Are follow up questions needed here: Yes.\nFollow up: Which Tokyo sector rose most on 8 May 2025?",
        "Intermediate answer: Shipping rose most.",
        "Follow up: What was the turnover of Tokyo shipping stocks on 8 May 2025?",
        "Intermediate answer: It was 90 billion yen.",
        "So the final answer is: 90 billion yen.",
    ),
    *example(
        "Question: Which Danish company makes Duplo?",
        "Are follow up questions needed here: Yes.\nFollow up: Which company makes Duplo?",
        "Intermediate answer: The Lego Group makes it.",
        "So the final answer is: The Lego Group.",
    ),
    *example(
        "Question: Are Tove Jansson and Italo Calvino from the same country?",
        "Are follow up questions needed here: Yes.\nFollow up: Which country is Tove Jansson from?",
        "Intermediate answer: She was Finnish.",
        "Follow up: Which country is Italo Calvino from?",
        "Intermediate answer: He was Italian.",
        "So the final answer is: No.",
    ),
    *example(
        "Question: Which opened first, the Prado or the Rijksmuseum?",
        "Are follow up questions needed here: Yes.\nFollow up: When did the Prado open?",
        "Intermediate answer: It opened in 1819.",
        "Follow up: When did the Rijksmuseum open?",
        "Intermediate answer: It opened in 1800.",
        "So the final answer is: The Rijksmuseum.",
    ),
    *example(
        "Question: The Sydney Opera House was designed by an architect who was born in which city?",
        "Are follow up questions needed here: Yes.\nFollow up: Who designed the Sydney Opera House?",
        "Intermediate answer: It was designed by Jørn Utzon.",
        "Follow up: In which city was Jørn Utzon born?",
        "Intermediate answer: He was born in Copenhagen.",
        "So the final answer is: Copenhagen.",
    ),
    *example(
        "Question: How long is the river that flows through the town where Goya went to school?",
        "Are follow up questions needed here: Yes.\nFollow up: Where did Goya go to school?",
        "Intermediate answer: He went to school in Zaragoza.",
        "Follow up: Which river flows through Zaragoza?",
        "Intermediate answer: The Ebro, which is 930 km long.",
        "So the final answer is: 930 km.",
    ),
]

SMALL_CHINESE_EXAMPLE = example(
    "Question: 《围城》的作者出生在哪座城市？",
    "Are follow up questions needed here: Yes.\nFollow up: 《围城》的作者是谁？",
    "Intermediate answer: 作者是钱锺书。",
    "Follow up: 钱锺书出生在哪座城市？",
    "Intermediate answer: 他出生在无锡。",
    "So the final answer is: 无锡。",
)

_PREAMBLE = r"(?:[^\n:：]{0,120}?[,，;—-][ *]*)??(?:(?:so|the|my|next|first|therefore|here is a) ){0,3}"
LABELS = Labels(
    needed=r"are follow[- ]?up questions needed(?: here)?|是否需要追问",
    intermediate=r"intermediate answer|中间答案",
    final=_PREAMBLE + r"(?:final answer(?: is)?|(?:所以)?最终答案是?)",
    follow_up=_PREAMBLE + r"(?:follow[- ]?up(?: question)?|追问|后续问题)",
)
_NONE = ("none", "no", "n/a", "none needed", "not needed", "无", "不需要")
_USER_TURN = Labels(ours="question|intermediate answer|问题|中间答案")


def parse(reply: str) -> Field:
    """The model's next move: a follow-up, its final answer, or "plain" for a reply with neither label."""
    move = LABELS.first(reply, "follow_up", "final")
    if move and move.name == "follow_up" and move.line.strip("*_.。 ").casefold() in _NONE:
        move, reply = LABELS.first(reply, "final"), ""
    if move:
        return move
    needed = LABELS.first(reply, "needed", "intermediate")
    # Labels with no move after them are a broken turn, unless they say that none is needed.
    after_no = re.sub(r"^\W*no\b\W*", "", needed.rest, flags=re.I) if needed else reply
    text = "" if needed and after_no == needed.rest else after_no
    return Field("plain", text, text)


async def run(question: str, ctx: Context) -> Answer:
    linked = await read_links(question, ctx)
    own = await recall_passages(question, ctx)
    findings, move = await ask_follow_ups(question, linked, bool(own or ctx.documents), ctx)
    draft = "" if move.name == "follow_up" else move.rest
    if draft and not findings and not linked.shown:
        return Answer(draft, fallback=move.name == "plain", unverified=bool(linked.notes))
    overall = linked.shown or own or await _search_whole(question, bool(findings), ctx)
    if passages := select_passages(question, overall, list(findings.values()), ctx, whole=bool(linked.shown)):
        answer = await answer_from(question, passages, ctx, _write_notes(linked, findings, draft, ctx))
    else:
        answer = Answer(draft) if draft else await conclude("\n".join([question, *linked.notes]), ctx)
    return replace(
        answer,
        partial=move.name == "follow_up" and bool(move.line),
        fallback=not (findings or draft),
        unverified=not passages,
    )


async def ask_follow_ups(
    question: str, linked: LinkedPages, private: bool, ctx: Context
) -> tuple[dict[str, Finding], Field]:
    """The paper's loop. It returns what each follow-up found, and the move with which the model ended."""
    messages, findings = _build_prompt(question, linked, ctx), dict[str, Finding]()
    limit = SMALL_MAX_FOLLOW_UPS if ctx.profile.small else MAX_FOLLOW_UPS

    def watch(reply: str) -> None:
        if not (findings or linked.shown) and (move := parse(reply)).name == "final":
            ctx.preview(move.rest)

    while True:
        move = parse(await ctx.ask(messages, stop=_has_follow_up, watch=watch))
        follow_up = move.line.strip("*_ ") if move.name == "follow_up" else ""
        if not follow_up or fold_text(follow_up) in map(fold_text, findings) or len(findings) == limit:
            return findings, move
        step = ctx.emit(Step("follow_up", follow_up, status="running"))
        copied = fold_text(follow_up) == fold_text(question.rpartition("\n")[2])
        finding = await look_up(follow_up, linked.passages, ctx, private=copied and (private or "\n" in question))
        if (step := ctx.emit(_finish_step(step, finding))).status == "corrected":
            told = Passage(f"{follow_up} {step.result} (This overrules other passages.)", step.sources[0])
            finding = Finding(step.result, Support(told, step.result))
        findings[follow_up] = finding
        opening = "" if len(findings) > 1 else "Are follow up questions needed here: Yes.\n"
        messages.append(Message("assistant", f"{opening}Follow up: {follow_up}"))
        messages.append(Message("user", f"Intermediate answer: {_describe(finding)}"))


def select_passages(
    question: str, overall: list[Passage], findings: list[Finding], ctx: Context, *, whole: bool
) -> list[Passage]:
    """The last call's passages: all that supported a step, all of `overall` if it is `whole`, and others that fit."""
    supporting = [finding.support.passage for finding in findings if finding.support]
    required = list(dict.fromkeys([*(overall if whole else []), *supporting]))
    if not ctx.profile.small:
        # Each search's best, then each one's second best, and so on.
        by_rank = zip_longest(overall, *(finding.passages for finding in findings))
        found = list(dict.fromkeys([*required, *(passage for rank in by_rank for passage in rank if passage)]))
        return max(required, take_within(found, ctx.profile.result_tokens), key=len)
    if whole:
        return required
    # The best for the whole question, and those that it or they name.
    found = list(dict.fromkeys([*overall, *(passage for finding in findings for passage in finding.passages)]))
    first = [*overall[:2], *find_named(question, found)]
    second = find_named(" ".join(passage.text for passage in first), found)
    certain = dict.fromkeys([*list(dict.fromkeys([*first, *second]))[:SMALL_FINAL_PASSAGES], *required])
    return list(dict.fromkeys([*certain, *found]))[: max(SMALL_FINAL_PASSAGES, len(certain))]


async def _search_whole(question: str, has_findings: bool, ctx: Context) -> list[Passage]:
    """The person's own words go to the web only if they stand alone, with no quote, picture, file or earlier turn."""
    has_context = ctx.history or ctx.images or ctx.documents
    if not (has_context or "\n" in question or len(question) > MAX_QUERY or "://" in question):
        return await search_with_bridge(question, ctx)
    query = "" if has_findings else await write_query(question_with_context(question, ctx), ctx)
    return list((await ctx.use("search", query)).passages) if query else []


def _build_prompt(question: str, linked: LinkedPages, ctx: Context) -> list[Message]:
    small = ctx.profile.small
    # A small model reads slowly, so it gets a linked page only in the last call.
    pages = [] if small or not linked.shown else [f"The linked pages:\n{ctx.ledger.format(linked.shown)}"]
    request = "\n\n".join([*pages, *linked.notes, question_with_context(question, ctx)])
    return prompt(ask_in_full(INSTRUCTIONS, ctx), request, _build_examples(question, ctx))


def _write_notes(linked: LinkedPages, findings: Mapping[str, Finding], draft: str, ctx: Context) -> str:
    """What the last call is told besides the passages."""
    steps = [f"- {follow_up} {_describe(finding)}" for follow_up, finding in findings.items()]
    notes = [*linked.notes, "\n".join(["Found so far:", *steps]) if steps else ""]
    if draft and not ctx.profile.small:
        notes.append(f"Your draft. Keep all of it that the passages bear out, and add what it lacks:\n{draft}")
    return "\n\n".join(filter(None, notes))


def _describe(finding: Finding) -> str:
    if finding.answer:
        return finding.answer if finding.support else f"{finding.answer} (unverified)"
    return f"The search failed: {finding.error}" if finding.error else "Nothing was found."


def _has_follow_up(reply: str) -> bool:
    move = parse(reply)
    # The line is whole once anything follows it. `parse` strips a trailing newline, so look at the reply.
    return move.name == "follow_up" and bool(move.line) and (move.rest != move.line or reply.endswith("\n"))


def _finish_step(step: Step, finding: Finding) -> Step:
    if support := finding.support:
        sources = (support.passage.source,)
        return replace(step, result=finding.answer, sources=sources, quote=support.sentence, status="done")
    if finding.answer:
        return replace(step, result=finding.answer, status="unverified")
    return replace(step, result=finding.error, status="failed" if finding.error else "nothing")


def _build_examples(question: str, ctx: Context) -> list[Message]:
    """Ours, then the operator's, which are transcripts in the paper's format."""
    chinese = SMALL_CHINESE_EXAMPLE if is_chinese(question) else []
    messages = [*SMALL_EXAMPLES, *chinese] if ctx.profile.small else [*EXAMPLES]
    for transcript in ctx.additions("selfask_examples"):
        by_speaker = groupby(transcript.splitlines(), key=lambda line: bool(_USER_TURN.first(line, "ours")))
        messages += example(*("\n".join(lines) for _, lines in by_speaker))
    return messages
