"""The file route answers from the files under discussion, for a model that cannot be left to open them by itself."""

import re
from dataclasses import replace

from askhop.core.context import Context
from askhop.core.records import Answer
from askhop.core.strings import find_urls
from strategies.answers import cite_sources, make_previewer
from strategies.lookup import recall, says_unknown, select_own_passages
from strategies.prompts import CITE, DATA_ONLY, IN_FULL, IN_THEIR_LANGUAGE, prompt, question_with_context
from strategies.steps import describe_call, get_output, with_outcome

_ANSWER = f"Answer from the user's files. {IN_FULL} {CITE} {IN_THEIR_LANGUAGE} {DATA_ONLY}"
_OR_UNKNOWN = "If the files do not say, reply only: Unknown."
_WHOLE_TASK = re.compile(
    r"\b(summar|sum up|overview|outline|tl;?dr|(main|key) (point|finding)|translat|proofread|rewrit|list (all|every)"
    r"|(whole|entire) (file|document|text|report)|zusammen|übersetz|r[eé]sum[aei]|tradu[ciz])"
    r"|总结|總結|概括|摘要|概述|要点|全文|翻[译譯訳]|[译譯]成|要約|перев[ео]д",
    re.I,
)
_REWRITING = re.compile(r"translat|rewrit|proofread|übersetz|tradu[ciz]|перев[ео]д|翻[译譯訳]|[译譯]成|改写|번역", re.I)
_PAGES = re.compile(r"\b(?:pages?|pp?\.) ?(\d+(?: ?(?:[-–,]|to|and) ?\d+)*)|第 ?(\d+(?: ?[-–] ?\d+)?) ?[页頁]", re.I)


async def answer_over_long_files(question: str, ctx: Context) -> Answer | None:
    """Answer about some pages, or all, of a file that is too long for the prompt. Return None for other questions."""
    asked = question.rpartition('"""')[2]
    pages = ",".join(latin or chinese for latin, chinese in _PAGES.findall(asked))
    goal = asked.strip() if _WHOLE_TASK.search(asked) else ""
    long = [document.name for document in ctx.documents if not document.is_whole and not document.has_tables]
    if not long or not (pages or goal):
        return None
    mode = "rewrite" if goal and _REWRITING.search(goal) else "read"
    results = []
    for name in [name for name in long if name.casefold() in asked.casefold()] or long[:1]:
        arguments = {"name": name, "pages": pages, "goal": goal, "mode": mode}
        step = ctx.emit(replace(describe_call("document", arguments, ctx), status="running"))
        found = await ctx.call("document", arguments)
        ctx.emit(with_outcome(step, found, get_output("document", ctx)))
        results.append(ctx.ledger.present(found))
    request = "\n\n".join([question_with_context(question, ctx), "What the file gave:", *results, asked])
    text = await ctx.ask(prompt(_ANSWER, request), watch=make_previewer(ctx))
    return cite_sources(question, text, [], ctx)


async def answer_from_files(question: str, ctx: Context) -> Answer | None:
    """Answer from the files under discussion. Return None if they do not hold the answer."""
    if not ctx.documents or find_urls(question):
        return None
    passages = [passage for document in ctx.documents for passage in document.passages]
    is_whole = all(document.is_whole for document in ctx.documents)
    found = [] if is_whole else select_own_passages(question, await recall(question, ctx))
    request = "\n\n".join(filter(None, [ctx.ledger.format(found), question_with_context(question, ctx)]))
    text = await ctx.ask(prompt(f"{_ANSWER} {_OR_UNKNOWN}", request))
    return None if says_unknown(text) else cite_sources(question, text, [*passages, *found], ctx)
