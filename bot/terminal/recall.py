"""The command line imports this name from here."""

from bot.terminal.evaluate import run_eval_recall

__all__ = ["run_eval_recall"]
