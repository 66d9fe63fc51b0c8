"""This module defines the command line. Commands import what they need late, so that --help is quick."""

import gc
import sys
from collections.abc import Callable, Coroutine
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from askhop.settings import Settings

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
history = typer.Typer(rich_markup_mode=None)
evaluate = typer.Typer(rich_markup_mode=None, no_args_is_help=True)
app.add_typer(history, name="history", help="List, show, search and export past conversations.")
app.add_typer(evaluate, name="eval", help="Measure answers, the checking of claims, and recall.")

MAX_ID = 2**31 - 1
ConversationId = Annotated[int, typer.Argument(max=MAX_ID, help="Its number in the list.")]
User = Annotated[str | None, typer.Option(help="Only this Telegram user's or group's id, or terminal.")]
LimitOption = Annotated[int, typer.Option(min=1, max=MAX_ID)]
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
    from askhop.settings import secret

    def bot_or_page(settings: "Settings") -> Coroutine[Any, Any, None]:
        # In a terminal, the token can be missing only because the person chose the web page.
        if in_terminal() and not secret("TELEGRAM_BOT_TOKEN"):
            from bot.web.standalone import run_web

            return run_web(settings)
        from bot.telegram.serving import run_bot

        return run_bot(settings)

    execute(ctx, bot_or_page, needs="bot")


@app.command()
def worker(ctx: typer.Context) -> None:
    """Take turns from a running bot's queue. It needs database_url."""
    from bot.telegram.serving import run_worker

    execute(ctx, run_worker, needs="worker")


@app.command()
def web(
    ctx: typer.Context,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="Default: http.port, or else 8420.")] = None,
) -> None:
    """Serve the web page on this machine, and print its one-time link. It needs no Telegram token."""
    from bot.web.standalone import run_web

    execute(ctx, lambda settings: run_web(settings, port), needs="model")


@app.command()
def chat(ctx: typer.Context, strategy: StrategyName = None) -> None:
    """Chat in the terminal. It needs no Telegram token."""
    from bot.terminal.repl import run_chat

    execute(ctx, lambda settings: run_chat(settings, strategy), needs="model")


@app.command()
def ask(
    ctx: typer.Context,
    question: Annotated[
        list[str] | None, typer.Argument(help="The question, or - to read it from standard input.")
    ] = None,
    files: Annotated[list[Path] | None, typer.Option("--file", "-f", help="Attach a file. It can be repeated.")] = None,
    strategy: StrategyName = None,
    follow: Annotated[bool, typer.Option("--continue", "-c", help="Follow on from the last question.")] = False,
    as_json: AsJson = False,
) -> None:
    """Answer one question. Steps go to standard error, and the answer to standard output."""
    from bot.terminal.ask import run_ask

    if not (question or files):
        ctx.fail("Missing argument 'QUESTION...'.")
    text = " ".join(question or ())
    execute(ctx, lambda settings: run_ask(settings, text, strategy, follow, as_json, files or []), needs="model")


@app.command()
def doctor(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Check the token, the models, search and the database, and say how to fix what fails."""
    from bot.terminal.doctor import run_doctor

    execute(ctx, lambda settings: run_doctor(settings, as_json))


@history.callback(invoke_without_command=True)
@history.command("list")
def history_list(ctx: typer.Context, user: User = None, limit: LimitOption = 20, as_json: AsJson = False) -> None:
    """List conversations, the last used first."""
    if ctx.invoked_subcommand is None:
        from bot.terminal.maintenance import list_conversations

        execute(ctx, lambda settings: list_conversations(settings, user, limit, as_json))


@history.command("show")
def history_show(ctx: typer.Context, conversation: ConversationId, as_json: AsJson = False) -> None:
    """Print a conversation with its steps and sources."""
    history_export(ctx, conversation, as_json=as_json)


@history.command("search")
def history_search(
    ctx: typer.Context, words: list[str], user: User = None, limit: LimitOption = 20, as_json: AsJson = False
) -> None:
    """Find turns by their words."""
    from bot.terminal.maintenance import search_turns

    execute(ctx, lambda settings: search_turns(settings, " ".join(words), user, limit, as_json))


@history.command("export")
def history_export(
    ctx: typer.Context,
    conversation: Annotated[int | None, typer.Argument(max=MAX_ID, help="Its number. Default: all.")] = None,
    user: User = None,
    form: Annotated[Literal["md", "json", "html"], typer.Option("--format")] = "md",
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: standard output.")] = None,
    as_json: AsJson = False,
) -> None:
    """Export conversations. With --user, that person's facts and documents too."""
    from bot.terminal.maintenance import export

    execute(ctx, lambda settings: export(settings, conversation, user, "json" if as_json else form, output))


@history.command("delete")
def history_delete(ctx: typer.Context, conversation: ConversationId) -> None:
    """Erase a conversation from the disk."""
    from bot.terminal.maintenance import delete

    execute(ctx, lambda settings: delete(settings, conversation))


@app.command()
def backup(
    ctx: typer.Context,
    file: Annotated[Path | None, typer.Argument(help="A new file, or a folder. Default: this folder.")] = None,
    as_json: AsJson = False,
) -> None:
    """Copy the database, also while the bot runs."""
    from bot.terminal.maintenance import backup

    execute(ctx, lambda settings: backup(settings, file, as_json))


@app.command()
def reindex(ctx: typer.Context) -> None:
    """Build the search index anew, which fixes a damaged one. Stop the bot first."""
    from bot.terminal.maintenance import rebuild_index

    execute(ctx, rebuild_index)


@app.command()
def move_to_postgres(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Copy the SQLite database, whole, to the empty Postgres at database_url."""
    from bot.terminal.maintenance import move

    execute(ctx, lambda settings: move(settings, as_json))


@evaluate.command("qa")
def eval_qa(
    ctx: typer.Context,
    file: Annotated[
        Path | None, typer.Argument(help="JSONL or CSV with question and answer. Default: a small built-in set.")
    ] = None,
    strategy: Annotated[str, typer.Option(help="Names, separated by commas. Default: chat,baseline,selfask.")] = "",
    corpus: Annotated[
        Path | None, typer.Option(help="Search these paragraphs (title, text) instead of the web.")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the first so many questions.")] = None,
    out: Annotated[Path | None, typer.Option(help="The folder for the transcripts and the chart.")] = None,
    as_json: AsJson = False,
) -> None:
    """Score strategies on your model. Run it again to resume."""
    from bot.terminal.evaluate import run_eval_qa

    names = strategy.replace(",", " ").split()
    execute(ctx, lambda settings: run_eval_qa(settings, file, names, corpus, limit, out, as_json), needs="model")


@evaluate.command("claims")
def eval_claims(
    ctx: typer.Context,
    file: Annotated[Path, typer.Argument(help="JSONL or CSV with claim, passage and supported.")],
    rules: Annotated[bool, typer.Option("--rules", help="Score the rules, with no model.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the first so many claims.")] = None,
    parallel: Annotated[int, typer.Option(min=1, max=100, help="How many requests may run at once.")] = 1,
    out: Annotated[Path | None, typer.Option(help="The folder for the replies and the verdicts.")] = None,
    as_json: AsJson = False,
) -> None:
    """Score your model as a judge of claims. Run it again to resume."""
    from bot.terminal.evaluate import run_eval_claims

    execute(
        ctx,
        lambda settings: run_eval_claims(settings, file, rules, limit, parallel, out, as_json),
        needs="nothing" if rules else "model",
    )


@evaluate.command("recall")
def eval_recall(ctx: typer.Context, file: Path, as_json: AsJson = False) -> None:
    """Measure recall on a file in the LoCoMo format, or on a folder of BEAM's chats."""
    from bot.terminal.evaluate import run_eval_recall

    execute(ctx, lambda settings: run_eval_recall(settings, file, as_json))


def execute(
    ctx: typer.Context,
    command: Callable[["Settings"], Coroutine[Any, Any, int | None]],
    needs: Literal["nothing", "model", "bot", "worker"] = "nothing",
) -> None:
    """Load the settings, set up what the command needs, and run it. A Failure ends it with one line."""
    import asyncio

    from askhop.core.translator import Failure
    from askhop.models.local_model import list_local_models, run_local_server
    from askhop.runtime.logs import redact, start_logging
    from askhop.runtime.proxies import normalize_proxy_env
    from askhop.settings import load_settings, secret

    try:
        settings = load_settings(ctx.obj)
        normalize_proxy_env()
        if needs == "worker" and not settings.database_url:
            raise Failure("no_database_url")
        if needs in ("model", "bot") and in_terminal():
            from bot.terminal.setup import set_up

            settings = set_up(ctx.obj, settings, telegram=needs == "bot")
        elif needs in ("bot", "worker") and not secret("TELEGRAM_BOT_TOKEN"):
            raise Failure("no_token")  # Before a local model takes minutes to load.
        # In the terminal, a log line would only repeat what the screen says.
        is_service = needs in ("bot", "worker") and secret("TELEGRAM_BOT_TOKEN")
        start_logging(settings.log_level if is_service or settings.log_level == "debug" else "error")
        with ExitStack() as stack:
            for model in list_local_models(settings) if needs != "nothing" else []:
                stack.enter_context(run_local_server(settings, model))
            work = command(settings)
            gc.freeze()  # All is imported by now. A collection need not go through it while every chat waits.
            gc.enable()
            raise typer.Exit(asyncio.run(work) or 0)
    except Failure as failure:
        print(redact(str(failure)), file=sys.stderr)
        raise typer.Exit(1) from None


def in_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def main() -> None:
    gc.disable()  # Until the command runs. Collections would take a fifth of the start.
    gc.set_threshold(20_000)
    sys.modules["httpx._main"] = None  # type: ignore[assignment]  # Its command line would load rich and pygments.
    app(prog_name="askhop")
