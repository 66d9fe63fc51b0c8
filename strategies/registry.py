"""The built-in strategies, in the order of the menu."""

from askhop.core.context import Strategy
from askhop.features.claims import fact_check
from askhop.features.research import gathering
from strategies import (
    agent,
    auto,
    chat,
    codeprompt,
    cot,
    discover,
    docstore,
    o1,
    react,
    reflect,
    reflexion,
    rewoo,
    selfask,
)

BUILT_IN = (
    Strategy("auto", "Auto", auto.run),
    Strategy("agent", "Agent", agent.run),
    Strategy(fact_check.NAME, "Check", fact_check.run, can_be_default=False),
    Strategy("research", "Research", gathering.run, can_be_default=False),
    Strategy("chat", "Chat", chat.run),
    Strategy("cot", "Chain of thought", cot.run),
    Strategy("selfask", "Self-Ask", selfask.run),
    Strategy("react", "ReAct", react.run),
    Strategy("docstore", "ReAct over documents", docstore.run),
    Strategy("rewoo", "ReWOO", rewoo.run),
    Strategy("discover", "Self-Discover", discover.run),
    Strategy("o1", "Expert steps", o1.run),
    Strategy("codeprompt", "Code-Prompt", codeprompt.run),
    Strategy("reflect", "Reflection", reflect.run),
    Strategy("reflexion", "Reflexion", reflexion.run),
)
