"""This variant of Self-Ask suits a small model, which reads slowly, copies its examples and loses its way in much text.

It gets many short examples and few passages, and code checks each of its intermediate answers against the source.
"""

from collections.abc import Sequence
from dataclasses import replace

from askhop.core.citations import cited_numbers, renumber, strip_citations
from askhop.core.context import Context
from askhop.core.language import guess_language
from askhop.core.records import Answer, Message, Passage
from askhop.core.sentences import split_sentences
from strategies.answers import cite_best_passage, cite_sources, make_previewer
from strategies.evidence.support import Support, find_support
from strategies.lookup import FROM_PASSAGES, Lookup, find_named
from strategies.prompts import DATA_ONLY, IN_THEIR_LANGUAGE, example, prompt, question_with_context
from strategies.selfask import INSTRUCTIONS, SelfAsk

FINAL_PASSAGES = 4

# A small model copies the nearest example's shape, so these have no, one and two steps, in several wordings.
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

READ = f"Answer the question in one short sentence, {FROM_PASSAGES}"
READ_EXAMPLES = example(
    "[1] Tolle Bridge: The bridge opened in 1932. It was designed by Ines Varga.\n"
    "[2] Tolle: Tolle is a river port.\n\nQuestion: Who designed the Tolle Bridge?",
    "It was designed by Ines Varga.",
    "[1] Ines Varga: Ines Varga was an engineer.\n\nQuestion: Where did Ines Varga die?",
    "Unknown.",
)

ANSWER = f"""\
Answer the question from the passages, in one sentence unless it asks for more. \
Cite passages by number. Where they disagree, say who says what. If they do not hold the answer, say so. \
{IN_THEIR_LANGUAGE} {DATA_ONLY}"""

ANSWER_EXAMPLES = example(
    "Passages:\n[1] Tolle\nTolle is a port.\n\n[2] Tolle Bridge\nIt was designed by Ines Varga.\n"
    "[3] Ines Varga\nShe was born in Pécs.\n\nQuestion: Where was the designer of the Tolle Bridge born?",
    "The designer, Ines Varga, was born in Pécs. [2][3]",
    "Passages:\n[1] Korda\nThe band formed in 1988.\n\n[2] Lumen\nThe band formed in 1971.\n\n"
    "Question: Which band formed first, Korda or Lumen?",
    "Lumen formed first, in 1971. [1][2]",
    "Passages:\n[1] Korda\nIt is a Polish band.\n\n[2] Lumen\nIt is a band from Chile.\n\n"
    "Question: Are Korda and Lumen from the same country?",
    "No, Korda is from Poland and Lumen from Chile. [1][2]",
    "Passages:\n[1] Salt Road\nThe novel is by Edda Ruiz.\n\n"
    "[2] Low Tide\nRuiz wrote this play, staged by Omar Lind.\n\n"
    "Question: The author of Salt Road wrote a play that was staged by whom?",
    "Her play Low Tide was staged by Omar Lind. [1][2]",
)


class SmallLookup(Lookup):
    """A SmallLookup asks for one sentence, and accepts it only if the rules find it in a passage."""

    passages_at_once = 2
    pages = 2
    query_tokens = 40

    async def ask(self, request: str) -> str:
        messages = prompt(READ, request, READ_EXAMPLES)
        reply = await self.ctx.ask(messages, max_tokens=120, stop=lambda text: "\n\n" in text)
        return reply.partition("\n\n")[0]

    def find_support(self, answer: str, passages: Sequence[Passage]) -> Support | None:
        return find_support(self.question, answer, passages)


class SmallSelfAsk(SelfAsk):
    """A SmallSelfAsk shows a linked page only in the last call, and never shows the model its own draft."""

    max_follow_ups = 6
    lookup = SmallLookup

    def build_prompt(self, added_examples: list[Message]) -> list[Message]:
        chinese = CHINESE_EXAMPLE if guess_language(self.question) == "zh" else []
        request = "\n\n".join([*self.linked.notes, question_with_context(self.question, self.ctx)])
        return prompt(INSTRUCTIONS, request, [*EXAMPLES, *chinese, *added_examples])

    def select_passages(self, overall: list[Passage], required: list[Passage]) -> list[Passage]:
        """Pick the best passages for the whole question, those that it or they name, and the required ones."""
        if self.linked.shown:
            return required
        read = [passage for finding in self.findings.values() for passage in finding.passages]
        found = list(dict.fromkeys([*overall, *read]))
        first = [*overall[:2], *find_named(self.question, found)]
        second = find_named(" ".join(passage.text for passage in first), found)
        certain = dict.fromkeys([*list(dict.fromkeys([*first, *second]))[:FINAL_PASSAGES], *required])
        return list(dict.fromkeys([*certain, *found]))[: max(FINAL_PASSAGES, len(certain))]

    async def answer_from(self, passages: Sequence[Passage], draft: str = "") -> Answer:
        messages = prompt(ANSWER, self.format_evidence(passages), ANSWER_EXAMPLES)
        text = await self.ctx.ask(messages, watch=make_previewer(self.ctx))
        return fix_citation(self.question, cite_sources(self.question, text, passages, self.ctx), passages, self.ctx)


def fix_citation(question: str, answer: Answer, passages: Sequence[Passage], ctx: Context) -> Answer:
    """Have a single sentence cite the source that was found to say it, since a small model cites at random."""
    cited = {answer.sources[number - 1] for number in cited_numbers(answer.text) if number <= len(answer.sources)}
    if not cited or len(split_sentences(strip_citations(answer.text))) != 1:
        return answer
    best = cite_best_passage(question, answer.text, passages)
    if not best.sources or best.sources[0] in cited:
        return answer
    text = renumber(best.text, lambda _: ctx.ledger.number(best.sources[0]))
    return replace(answer, text=text, sources=ctx.ledger.sources)
