"""`askhop ask` answers one question."""

import json
import sys
from pathlib import Path

from askhop.api import ask_at, post_process_at
from askhop.app import open_app
from askhop.core.charsets import decode_text
from askhop.core.translator import Failure, Translator
from askhop.engine.feature import Channel
from askhop.engine.result import Result
from askhop.settings import Settings
from bot.slash import parse_slash
from bot.terminal.screen import Screen, announce, print_verdict, save_files


async def run_ask(
    settings: Settings, text: str, strategy: str | None, follow: bool, as_json: bool, files: list[Path]
) -> int:
    try:
        text = decode_text(sys.stdin.buffer.read())[0] if text == "-" else text
    except UnicodeError:
        raise Failure("not_text", file="-") from None
    async with open_app(settings) as app:
        if slash := parse_slash(text):
            strategy, text = slash.name, slash.text
        shown: list[Result] = []
        with Screen(Translator()) as screen:

            def show(answer: Result) -> None:
                if not as_json:
                    screen.finish(answer, app.titles)
                    shown.append(answer)

            result = await ask_at(app, "ask", text, strategy, screen, afresh=not follow, files=files, before_check=show)
        if as_json:
            saved = [{"name": path.name, "path": str(path)} for path in save_files(result.files)]
            data = {"question": text, **result.as_data(), "files": saved}
            print(json.dumps(data, ensure_ascii=False, indent=2), flush=True)
        elif result not in shown:
            print_verdict(result, Translator())
        await post_process_at(app, "ask", Channel(announce, is_waiting=True))
        await app.background.finish()
    return 1 if result.error else 0
