"""Self-Ask with search (Press et al., 2022, "Measuring and Narrowing the Compositionality Gap").

The model asks itself follow-up questions and we answer each from the web. Unlike the paper, we also search the whole
question if nothing private bears on it, and a last call writes the answer from the steps and the passages behind them:
short intermediate answers lose evidence.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, zip_longest

from askhop.core.context import Context
from askhop.core.records import Answer, Message, Passage, Step
from askhop.core.strings import fold_text
from strategies.answers import cite_sources, conclude, make_previewer
from strategies.evidence.support import Support
from strategies.lookup import (
    Finding,
    LinkedPages,
    Lookup,
    may_hold_files,
    read_links,
    recall,
    search_with_bridge,
    select_own_passages,
)
from strategies.parsing.labels import Field, Labels
from strategies.prompts import (
    CITE,
    DATA_ONLY,
    IN_FULL,
    IN_THEIR_LANGUAGE,
    example,
    prompt,
    question_with_context,
    take_within,
)

MAX_QUERY = 400

INSTRUCTIONS = f"""\
Answer the question by asking simple follow-up questions, one at a time. Each is looked up on the web, so it asks for \
one fact and names its subject in full. Look up every fact, even one that you know. Write "Follow up:" and a question, \
or "So the final answer is:" and the answer. Keep these labels, and write the rest in the language of the question. \
{DATA_ONLY}"""

ANSWER = f"""\
Answer the question from the passages. {IN_FULL} {CITE} Say what they leave open, and what could not be read. \
{IN_THEIR_LANGUAGE} {DATA_ONLY}"""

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
    """Read the model's next move: a follow-up, its final answer, or "plain" for a reply with neither label."""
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


class SelfAsk:
    """A SelfAsk is one run of the strategy. A variant overrides what the model is shown."""

    max_follow_ups = 10
    lookup = Lookup

    def __init__(self, question: str, ctx: Context) -> None:
        self.question, self.ctx = question, ctx
        self.linked = LinkedPages()
        self.findings: dict[str, Finding] = {}

    async def run(self) -> Answer:
        question, ctx = self.question, self.ctx
        self.linked = linked = await read_links(question, ctx)
        recalled = await recall(question, ctx)
        own = select_own_passages(question, recalled)
        # A quote comes on lines of its own.
        private = bool(own or ctx.documents or may_hold_files(recalled, ctx) or "\n" in question)
        move = await self._ask_follow_ups(private)
        draft = "" if move.name == "follow_up" else move.rest
        if draft and not self.findings and not linked.shown:
            return Answer(draft, fallback=move.name == "plain", unverified=bool(linked.notes))
        overall = linked.shown or own or await self._search_whole(private)
        supporting = [finding.support.passage for finding in self.findings.values() if finding.support]
        if passages := self.select_passages(overall, list(dict.fromkeys([*linked.shown, *supporting]))):
            answer = await self.answer_from(passages, draft)
        else:
            answer = Answer(draft) if draft else await conclude("\n".join([question, *linked.notes]), ctx)
        return replace(
            answer,
            partial=move.name == "follow_up" and bool(move.line),
            fallback=not (self.findings or draft),
            unverified=not passages,
        )

    def build_prompt(self, added_examples: list[Message]) -> list[Message]:
        """Build the prompt that asks for follow-ups. The operator's examples come after ours."""
        pages = [f"The linked pages:\n{self.ctx.ledger.format(self.linked.shown)}"] if self.linked.shown else []
        request = "\n\n".join([*pages, *self.linked.notes, question_with_context(self.question, self.ctx)])
        return prompt(f"{INSTRUCTIONS} {IN_FULL}", request, [*EXAMPLES, *added_examples])

    def select_passages(self, overall: list[Passage], required: list[Passage]) -> list[Passage]:
        """Pick the last call's passages: the required ones, then each search's best, its second best, and so on."""
        by_rank = zip_longest(overall, *(finding.passages for finding in self.findings.values()))
        found = list(dict.fromkeys([*required, *(passage for rank in by_rank for passage in rank if passage)]))
        return max(required, take_within(found, self.ctx.profile.result_tokens), key=len)

    async def answer_from(self, passages: Sequence[Passage], draft: str = "") -> Answer:
        """Make the last call, which answers from the passages and the work so far."""
        note = (
            f"Your draft. Keep all of it that the passages bear out, and add what it lacks:\n{draft}" if draft else ""
        )
        text = await self.ctx.ask(prompt(ANSWER, self.format_evidence(passages, note)), watch=make_previewer(self.ctx))
        return cite_sources(self.question, text, passages, self.ctx)

    def format_evidence(self, passages: Sequence[Passage], note: str = "") -> str:
        steps = [f"- {follow_up} {_describe(finding)}" for follow_up, finding in self.findings.items()]
        found = "\n".join(["Found so far:", *steps]) if steps else ""
        parts = [f"Passages:\n{self.ctx.ledger.format(passages)}", *self.linked.notes, found, note]
        return "\n\n".join(filter(None, [*parts, question_with_context(self.question, self.ctx)]))

    async def _ask_follow_ups(self, private: bool) -> Field:
        """Run the paper's loop, and return the move with which the model ended it."""
        ctx, findings = self.ctx, self.findings
        messages = self.build_prompt(_load_added_examples(ctx))

        def watch(reply: str) -> None:
            if not (findings or self.linked.shown) and (move := parse(reply)).name == "final":
                ctx.preview(move.rest)

        while True:
            move = parse(await ctx.ask(messages, stop=_has_follow_up, watch=watch))
            follow_up = move.line.strip("*_ ") if move.name == "follow_up" else ""
            if (
                not follow_up
                or fold_text(follow_up) in map(fold_text, findings)
                or len(findings) == self.max_follow_ups
            ):
                return move
            findings[follow_up] = await self._answer_follow_up(follow_up, private)
            opening = "" if len(findings) > 1 else "Are follow up questions needed here: Yes.\n"
            messages.append(Message("assistant", f"{opening}Follow up: {follow_up}"))
            messages.append(Message("user", f"Intermediate answer: {_describe(findings[follow_up])}"))

    async def _answer_follow_up(self, follow_up: str, private: bool) -> Finding:
        """Look a follow-up up under a step of its own, and return the finding or the person's correction of it."""
        step = self.ctx.emit(Step("follow_up", follow_up, status="running"))
        is_copied = fold_text(follow_up) == fold_text(self.question.rpartition("\n")[2])
        finding = await self.lookup(follow_up, self.ctx).run(self.linked.passages, private=private and is_copied)
        step = self.ctx.emit(_with_finding(step, finding))
        if step.status != "corrected":
            return finding
        told = Passage(f"{follow_up} {step.result} (This overrules other passages.)", step.sources[0])
        return Finding(step.result, Support(told, step.result))

    async def _search_whole(self, private: bool) -> list[Passage]:
        """Search for the question itself. The person's own words go to the web only if they stand alone."""
        question, ctx = self.question, self.ctx
        if not (private or ctx.history or ctx.images or len(question) > MAX_QUERY or "://" in question):
            return await search_with_bridge(question, ctx)
        query = "" if self.findings else await self.lookup(question_with_context(question, ctx), ctx).write_query()
        return list((await ctx.call("search", query)).passages) if query else []


def _describe(finding: Finding) -> str:
    if finding.answer:
        return finding.answer if finding.support else f"{finding.answer} (unverified)"
    return f"The search failed: {finding.error}" if finding.error else "Nothing was found."


def _has_follow_up(reply: str) -> bool:
    move = parse(reply)
    # The line is whole once anything follows it. `parse` strips a trailing newline, so look at the reply.
    return move.name == "follow_up" and bool(move.line) and (move.rest != move.line or reply.endswith("\n"))


def _with_finding(step: Step, finding: Finding) -> Step:
    if support := finding.support:
        sources = (support.passage.source,)
        return replace(step, result=finding.answer, sources=sources, quote=support.sentence, status="done")
    if finding.answer:
        return replace(step, result=finding.answer, status="unverified")
    if finding.error:
        return replace(step, result=finding.error, status="failed", cause="search")
    return replace(step, result="", status="nothing")


def _load_added_examples(ctx: Context) -> list[Message]:
    """Turn the operator's examples, which are transcripts in the paper's format, into chat turns."""
    messages = []
    for transcript in ctx.additions("selfask_examples"):
        by_speaker = groupby(transcript.splitlines(), key=lambda line: bool(_USER_TURN.first(line, "ours")))
        messages += example(*("\n".join(lines) for _, lines in by_speaker))
    return messages
