"""The command line imports this name from here."""

from bot.terminal.evaluate import run_eval_qa

__all__ = ["run_eval_qa"]
