"""The built-in strategies, in the order of the menu."""

from strategies import (
    agent,
    auto,
    chat,
    check,
    codeprompt,
    cot,
    discover,
    docstore,
    o1,
    react,
    reflect,
    reflexion,
    research,
    rewoo,
    selfask,
)
from strategies.context import Strategy

BUILT_IN = (
    Strategy("auto", "Auto", auto.run),
    Strategy("agent", "Agent", agent.run),
    Strategy(check.NAME, "Check", check.run, can_be_default=False),
    Strategy("research", "Research", research.run, can_be_default=False),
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
