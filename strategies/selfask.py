"""Self-Ask with search (Press et al., 2022, "Measuring and Narrowing the Compositionality Gap").

The model asks itself follow-up questions and we answer each from the web. Unlike the paper, we also search the whole
question, and write the final answer from the best passages: small models lose evidence between steps.
"""

import re
from dataclasses import replace
from itertools import groupby

from strategies.context import Context
from strategies.evidence.answers import answer_from, links, read_pages
from strategies.evidence.lookup import Finding, look_up
from strategies.evidence.rules import Support
from strategies.evidence.survey import named_in, survey
from strategies.parsing.labels import Field, Labels
from strategies.parts.conclusion import conclude
from strategies.parts.prompts import DATA_ONLY, example, is_chinese, prompt, question_with_context
from strategies.records import Answer, Message, Passage, Step

MAX_FOLLOW_UPS = 6
MAX_LINKS = 3
MAX_QUERY = 400
FINAL_PASSAGES = 4

INSTRUCTIONS = f"""\
Answer the question by asking simple follow-up questions, one at a time. Each is looked up on the web, so it asks for \
one fact and names its subject in full. Look up every fact, even one that you know. Write "Follow up:" and a question, \
or "So the final answer is:" and the answer. Keep these labels, and write the rest in the language of the question. \
{DATA_ONLY}"""

# Of one, two and no steps, and of several wordings: a small model copies the nearest example's shape.
EXAMPLES = [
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

CHINESE_EXAMPLE = example(
    "Question: 《围城》的作者出生在哪座城市？",
    "Are follow up questions needed here: Yes.\nFollow up: 《围城》的作者是谁？",
    "Intermediate answer: 作者是钱锺书。",
    "Follow up: 钱锺书出生在哪座城市？",
    "Intermediate answer: 他出生在无锡。",
    "So the final answer is: 无锡。",
)

_CHATTER = r"(?:[^\n:：]{0,120}?[,，;—-][ *]*)??(?:(?:so|the|my|next|first|therefore|here is a) ){0,3}"
LABELS = Labels(
    needed=r"are follow[- ]?up questions needed(?: here)?|是否需要追问",
    intermediate=r"intermediate answer|中间答案",
    final=_CHATTER + r"(?:final answer(?: is)?|(?:所以)?最终答案是?)",
    follow_up=_CHATTER + r"(?:follow[- ]?up(?: question)?|追问|后续问题)",
)
_REFERS_BACK = re.compile(
    r"^(?:and|what about)\b|\b(?:he|she|it|they|his|her|its|their|him|them|there)\b|[他她它那呢]", re.I
)
_NONE = ("none", "no", "n/a", "none needed", "not needed", "无", "不需要")
_SAID_BY_US = Labels(ours="question|intermediate answer|问题|中间答案")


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
    messages = prompt(INSTRUCTIONS, question_with_context(question, ctx), _examples(question, ctx))
    linked = await read_pages(links(question)[:MAX_LINKS], ctx)
    findings: dict[str, Finding] = {}

    def watch(reply: str) -> None:
        if not (findings or linked) and (move := parse(reply)).name == "final":
            ctx.preview(move.rest)

    while True:
        move = parse(await ctx.ask(messages, stop=_has_follow_up, watch=watch))
        follow_up = move.line.strip("*_ ") if move.name == "follow_up" else ""
        repeated = any(_bare(follow_up) == _bare(earlier) for earlier in findings)
        if not follow_up or repeated or len(findings) == MAX_FOLLOW_UPS:
            break
        step = ctx.emit(Step("follow_up", follow_up, status="running"))
        finding = await look_up(follow_up, linked, ctx)
        if (step := ctx.emit(_answered(step, finding))).status == "corrected":
            told = Passage(f"{follow_up} {step.result} (This overrules other passages.)", step.sources[0])
            finding = Finding(step.result, Support(told, step.result))
        findings[follow_up] = finding
        opening = "" if len(findings) > 1 else "Are follow up questions needed here: Yes.\n"
        messages.append(Message("assistant", f"{opening}Follow up: {follow_up}"))
        messages.append(Message("user", f"Intermediate answer: {_told(finding)}"))

    draft = "" if move.name == "follow_up" else move.rest
    if draft and not findings and not linked:
        return Answer(draft, fallback=move.name == "plain")
    overall = ctx.rank(question, linked) or await _survey(question, list(findings), ctx)
    if passages := best_passages(question, overall, list(findings.values())):
        answer = await answer_from(question, passages, ctx)
    else:
        answer = Answer(draft) if draft else await conclude(question, ctx)
    doubtful = (
        not passages
        or answer.unverified
        or any(finding.answer and not finding.support for finding in findings.values())
    )
    return replace(answer, partial=bool(follow_up), fallback=not (findings or draft), unverified=doubtful)


def best_passages(question: str, overall: list[Passage], findings: list[Finding]) -> list[Passage]:
    """The best for the whole question, those that it or they name, and all that supported a step."""
    supporting = [finding.support.passage for finding in findings if finding.support]
    found = list(dict.fromkeys([*overall, *(passage for finding in findings for passage in finding.passages)]))
    first = [*overall[:2], *named_in(question, found)]
    second = named_in(" ".join(passage.text for passage in first), found)
    certain = dict.fromkeys([*list(dict.fromkeys([*first, *second]))[:FINAL_PASSAGES], *supporting])
    return list(dict.fromkeys([*certain, *found]))[: max(FINAL_PASSAGES, len(certain))]


async def _survey(question: str, follow_ups: list[str], ctx: Context) -> list[Passage]:
    """A quote or a paste must not go to a search engine, and "when did he die?" is of no use there."""
    searchable = "\n" not in question and len(question) <= MAX_QUERY
    stands_alone = searchable and not (ctx.history and follow_ups and _REFERS_BACK.search(question))
    query = question if stands_alone else next(iter(follow_ups), "")
    return await survey(query, ctx) if query else []


def _bare(text: str) -> str:
    return re.sub(r"\W", "", text.casefold())


def _told(finding: Finding) -> str:
    return finding.answer + ("" if finding.support else " (unverified)") if finding.answer else "Nothing was found."


def _has_follow_up(reply: str) -> bool:
    move = parse(reply)
    # The line is whole once anything follows it. `parse` strips a trailing newline, so look at the reply.
    return move.name == "follow_up" and bool(move.line) and (move.rest != move.line or reply.endswith("\n"))


def _answered(step: Step, finding: Finding) -> Step:
    if support := finding.support:
        sources = (support.passage.source,)
        return replace(step, result=finding.answer, sources=sources, quote=support.sentence, status="done")
    if finding.answer:
        return replace(step, result=finding.answer, status="unverified")
    return replace(step, result=finding.error, status="failed" if finding.error else "nothing")


def _examples(question: str, ctx: Context) -> list[Message]:
    """Ours, then the operator's, which are transcripts in the paper's format."""
    messages = EXAMPLES + (CHINESE_EXAMPLE if is_chinese(question) else [])
    for transcript in ctx.additions("selfask_examples"):
        by_speaker = groupby(transcript.splitlines(), key=lambda line: bool(_SAID_BY_US.first(line, "ours")))
        messages += example(*("\n".join(lines) for _, lines in by_speaker))
    return messages
