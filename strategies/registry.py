"""The built-in strategies, in the order of the menu."""

from strategies import chat, selfask
from strategies.context import Strategy

BUILT_IN = (
    Strategy("chat", "Chat", chat.run),
    Strategy("selfask", "Self-Ask", selfask.run),
)
