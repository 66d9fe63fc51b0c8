"""The command line. Commands import what they need late, so that --help is quick."""

import sys
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from askhop.settings import Settings

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
StrategyName = Annotated[str | None, typer.Option("--strategy", "-s", help="For example selfask or chat.")]


@app.callback(invoke_without_command=True)
def start(
    ctx: typer.Context,
    config: Annotated[Path | None, typer.Option(help="The settings file. Default: ./config.toml, if any.")] = None,
) -> None:
    """A Telegram assistant that shows its work. With no command, it runs the bot."""
    ctx.obj = config
    if ctx.invoked_subcommand is None:
        run(ctx)


@app.command()
def run(ctx: typer.Context) -> None:
    """Run the Telegram bot."""
    from bot.telegram.app import run_bot

    execute(ctx, run_bot)


@app.command()
def chat(ctx: typer.Context, strategy: StrategyName = None) -> None:
    """Chat in the terminal. It needs no Telegram token."""
    from bot.terminal.chat import run_chat

    execute(ctx, lambda settings: run_chat(settings, strategy))


@app.command()
def ask(
    ctx: typer.Context,
    question: Annotated[list[str], typer.Argument(help="The question, or - to read it from standard input.")],
    strategy: StrategyName = None,
    follow: Annotated[bool, typer.Option("--continue", "-c", help="Follow on from the last question.")] = False,
    as_json: AsJson = False,
) -> None:
    """Answer one question. Steps go to standard error, and the answer to standard output."""
    from bot.terminal.ask import run_ask

    execute(ctx, lambda settings: run_ask(settings, " ".join(question), strategy, follow, as_json))


def execute(ctx: typer.Context, command: Callable[["Settings"], Coroutine[Any, Any, int | None]]) -> None:
    """Load the settings and run a command. A Failure ends it in one line."""
    import asyncio

    from askhop.catalogue import Failure
    from askhop.logs import redact, start_logging
    from askhop.settings import load_settings

    try:
        settings = load_settings(ctx.obj)
        # In the terminal, a log line would only repeat what the screen says.
        is_service = ctx.parent is None or ctx.command.name == "run"
        start_logging(settings.log_level if is_service or settings.log_level == "debug" else "error")
        raise typer.Exit(asyncio.run(command(settings)) or 0)
    except Failure as failure:
        print(redact(str(failure)), file=sys.stderr)
        raise typer.Exit(1) from None


def main() -> None:
    app(prog_name="askhop")
