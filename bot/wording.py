"""How steps, sources and results are put into words, the same in every front."""

from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

from askhop.locales.catalogue import Catalogue
from askhop.turns.result import Result
from strategies.context import Strategy
from strategies.records import Source, Step
from strategies.text import clip


def step_label(step: Step, say: Catalogue) -> str:
    return say("step.label", name=say.get(f"step.{step.kind}", step.kind))


def result_label(step: Step, say: Catalogue) -> str:
    return say("step.label", name=say.get(f"result.{step.kind}", say("result.other")))


def status_note(step: Step, say: Catalogue) -> str:
    """What a reader must know beside a step's result, such as that nothing was found."""
    return say.get(f"status.{step.status}")


def marks(step: Step, sources: Sequence[Source]) -> list[tuple[str, Source]]:
    return [(f"[{sources.index(source) + 1}]", source) for source in dict.fromkeys(step.sources)]


def source_name(source: Source) -> str:
    # A page chooses its own title, so the host is shown too.
    try:
        host = (urlsplit(source.url).hostname or "").removeprefix("www.")
    except ValueError:
        host = ""
    name = " ".join(source.title.split())
    return f"{clip(name, 50)} ({host})" if name and host else name or host


def notices(result: Result, say: Catalogue) -> list[str]:
    # Running out of budget is one way of being partial, and says more.
    hidden = "partial" if "out_of_budget" in result.notices else ""
    return [text for name in result.notices if name != hidden and (text := say.get(f"notice.{name}"))]


def title(strategy: str, titles: Mapping[str, str], say: Catalogue) -> str:
    return say.get(f"title.{strategy}", titles.get(strategy, strategy))


def footer(result: Result, titles: Mapping[str, str], say: Catalogue) -> str:
    way = " → ".join(title(name, titles, say) for name in (result.strategy, result.route) if name)
    count = len(result.steps)
    steps = [say("answer.step" if count == 1 else "answer.steps", count=count)] if count else []
    return " · ".join([way, *steps, say("answer.seconds", seconds=result.seconds)])


def description(strategy: Strategy, say: Catalogue) -> str:
    return strategy.description or say.get(f"strategy.{strategy.name}", strategy.title)
