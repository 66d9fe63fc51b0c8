"""This module lists the built-in strategies, in the order of the menu."""

from askhop.core.context import Strategy
from strategies import auto, chat, codeprompt, cot, discover, docstore, o1, react, reflect, reflexion, rewoo

BUILT_IN = (
    Strategy("auto", "Auto", auto.run, correctable=True, takes_pictures=True),
    Strategy("agent", "Agent", auto.run_agent, correctable=True, takes_pictures=True),
    Strategy("chat", "Chat", chat.run, takes_pictures=True),
    Strategy("cot", "Chain of thought", cot.run),
    Strategy("selfask", "Self-Ask", auto.run_selfask, correctable=True),
    Strategy("react", "ReAct", react.run, correctable=True),
    Strategy("docstore", "ReAct over documents", docstore.run),
    Strategy("rewoo", "ReWOO", rewoo.run),
    Strategy("discover", "Self-Discover", discover.run),
    Strategy("o1", "Expert steps", o1.run, correctable=True),
    Strategy("codeprompt", "Code-Prompt", codeprompt.run),
    Strategy("reflect", "Reflection", reflect.run),
    Strategy("reflexion", "Reflexion", reflexion.run),
)
