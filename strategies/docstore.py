"""ReAct over documents (Yao et al., 2022, "ReAct: Synergizing Reasoning and Acting in Language Models").

Search opens an article, Lookup pages through its sentences, and Finish answers. Unlike the paper, we search
the user's own documents before Wikipedia, and show one example and not six.
"""

from collections import Counter
from dataclasses import dataclass, field, replace

from askhop.core.context import Context
from askhop.core.records import Answer, Message, Observation, Passage
from askhop.core.sentences import split_sentences
from strategies.answers import cite_observations, conclude
from strategies.parsing.moves import WrittenCall
from strategies.prompts import CITE, DATA_ONLY, IN_FULL, example, prompt, question_with_context, take_within
from strategies.react import describe_action, next_move
from strategies.steps import finish_step

MIN_OPENING_TOKENS = 250

ACTIONS = ("Search", "Lookup")
CHINESE_ACTIONS = {"搜索": "Search", "查找": "Lookup"}

INSTRUCTIONS = f"""\
Answer the question from articles. Write "Thought:", then "Action:" with one of these:
Search[title] opens the article with that title, a name, or lists similar titles.
Lookup[keyword] gives the next sentence with that word in the open article.
Finish[answer] gives the answer.
Keep these labels, and write the rest in the language of the question. {DATA_ONLY} {IN_FULL} {CITE}"""

EXAMPLES = example(
    "Question: Who designed the Tolle Bridge, and what else did they build?",
    "Thought: I need the architect of the Tolle Bridge.\nAction: Search[Tolle Bridge]",
    "Observation: [1] Tolle Bridge\nThe Tolle Bridge is a steel bridge that opened in 1932.\n\nThe article goes on.",
    "Thought: It does not say who designed it.\nAction: Lookup[designed]",
    "Observation: [1] Tolle Bridge\nIt was designed by Ines Varga.\n\n(1/1)",
    "Thought: Now I need her other work.\nAction: Search[Ines Varga]",
    "Observation: [2] Ines Varga\nInes Varga built the Graz market hall in 1925, and six dams after the war.",
    "Thought: That is both parts.\nAction: Finish[Ines Varga designed the bridge, which opened in 1932 [1].\n\n"
    "Before it she built the market hall in Graz, in 1925. After the war she turned to dams, and built six [2].]",
)

GOES_ON = "The article goes on."
USAGE = "Write an action: Search[title], Lookup[keyword] or Finish[answer]."


@dataclass
class Docstore:
    """A Docstore holds the open article, and how far each keyword has been read in it."""

    ctx: Context
    article: tuple[Passage, ...] = ()
    read: Counter[str] = field(default_factory=Counter)

    async def execute(self, call: WrittenCall) -> Observation:
        if call.tool not in ACTIONS or not call.input:
            return Observation(USAGE, failed=True)
        return await self.search(call.input) if call.tool == "Search" else self.lookup(call.input)

    async def search(self, title: str) -> Observation:
        found = own = await self.ctx.call("document", title)
        if own.failed or not own.passages:
            found = await self.ctx.call("wikipedia", title)
        if found.passages:
            self.article, self.read = found.passages, Counter()
            return self._show_opening()
        # Either miss may list similar titles.
        misses = dict.fromkeys([found.text] if own.failed else [own.text, found.text])
        return replace(found, text="\n".join(misses).strip())

    def _show_opening(self) -> Observation:
        opening = take_within(self.article, max(MIN_OPENING_TOKENS, self.ctx.profile.result_tokens // 8))
        note = GOES_ON if len(opening) < len(self.article) else ""
        text = "\n".join([*(passage.text for passage in opening), note]).strip()
        return Observation(text, self.article, shown=tuple(range(len(opening))), note=note)

    def lookup(self, keyword: str) -> Observation:
        if not self.article:
            return Observation("No article is open. Use Search[title] first.", failed=True)
        keyword = keyword.casefold()
        hits = [
            replace(passage, text=sentence)
            for passage in self.article
            for sentence in split_sentences(passage.text)
            if keyword in sentence.casefold()
        ]
        if self.read[keyword] == len(hits):
            return Observation("")
        hit = hits[self.read[keyword]]
        self.read[keyword] += 1
        position = f"({self.read[keyword]}/{len(hits)})"
        return Observation(f"{position} {hit.text}", (hit,), shown=(0,), note=position)


async def run(question: str, ctx: Context) -> Answer:
    messages = prompt(INSTRUCTIONS, question_with_context(question, ctx), EXAMPLES)
    store, observations = Docstore(ctx), list[Observation]()
    # A repeated Lookup reads on, so a call is a repeat only if its result is too.
    seen: Counter[tuple[WrittenCall, str] | None] = Counter()
    for _ in range(ctx.profile.sizes.steps):
        move = await next_move(messages, [*ACTIONS, *CHINESE_ACTIONS], ctx)
        if move.answer:
            return replace(cite_observations(question, move.answer, observations, ctx), fallback=not move.labelled)
        if move.call is None:
            seen[None] += 1
            if seen[None] > 1:
                return await conclude(question, ctx)
            messages += [Message("assistant", f"Thought: {move.thought}"), Message("user", USAGE)]
            continue
        call = WrittenCall(CHINESE_ACTIONS.get(move.call.tool, move.call.tool), move.call.input)
        step = ctx.emit(describe_action(move.thought, call, ctx))
        # An article shows only its opening by design, so its step is not marked as partial.
        observation = finish_step(step, await store.execute(call), "matches", ctx)
        observations.append(observation)
        seen[call, observation.text] += 1
        if seen[call, observation.text] == 3:
            break
        messages.append(Message("assistant", f"Thought: {move.thought}\nAction: {call}"))
        messages.append(Message("user", f"Observation: {ctx.ledger.present(observation) or 'No more results.'}"))
    return await conclude(question, ctx, partial=True)
