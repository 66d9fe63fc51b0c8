"""How often a real model sets the right time, on twenty model-labelled requests in English and Chinese.

    python -m benchmarks.scheduling CONFIG [--remind]

Each request is a new person's first message, through /auto or else /remind. It is right if exactly one schedule is
stored, and its first two times are the expected ones. Prints one line of JSON for each, and then the totals.
"""

import argparse
import asyncio
import json
from collections import Counter
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from zoneinfo import ZoneInfo

from askhop.app import open_app
from askhop.engine import lifecycle
from askhop.engine.application import App
from askhop.engine.result import Silent
from askhop.features.schedules.recurrence import to_wall
from askhop.features.schedules.timing import advance
from askhop.settings import load_settings
from memory import schedules
from memory.turn_records import Options, Origin
from memory.turns import Question

NOW = "2027-03-10T14:20"  # A Wednesday.
ZONES = {"en": "Europe/Berlin", "zh": "Asia/Shanghai"}


async def score(app: App, person: int, item: dict, strategy: str) -> dict:
    language = "en" if item["request"].isascii() else "zh"
    zone, memory_owner = ZoneInfo(ZONES[language]), f"user:{person}"
    question = Question(
        memory_owner=memory_owner,
        chat_key=f"{person}:0",
        asker=str(person),
        language=language,
        question=item["request"],
        strategy=strategy,
        day=NOW[:10],
        asked_at=datetime.fromisoformat(NOW).replace(tzinfo=zone).timestamp(),
        options=Options(zone=zone.key),
        origin=Origin(chat=person),
    )
    async with app.database.write(memory_owner) as db:
        turn = await lifecycle.submit(db, question)
    result = await lifecycle.answer(app, turn, Silent())
    async with app.database.read() as db:
        stored = await schedules.list_open(db, memory_owner=memory_owner)
    runs = [run for first in stored for run in (first, advance(first, first.next_at)) if run.status != "done"]
    times = [f"{to_wall(run.next_at, zone):%Y-%m-%dT%H:%M}" for run in runs]
    is_right = len(stored) == 1 and times == [item[name] for name in ("first", "second") if name in item]
    verdict = "right" if is_right else "wrong" if stored else "not set"
    said = result.answer or result.error
    return item | {"language": language, "verdict": verdict, "times": times, "calls": result.calls, "said": said}


async def main(config: Path, strategy: str) -> None:
    items = map(json.loads, Path(__file__).with_suffix(".jsonl").read_text(encoding="utf-8").splitlines())
    settings, totals = load_settings(config), Counter()
    with TemporaryDirectory() as folder:
        settings.data_dir, settings.database_url = Path(folder), ""
        async with open_app(settings) as app:
            for person, item in enumerate(items, 1):
                scored = await score(app, person, item, strategy)
                totals[f"{scored['language']} {scored['verdict']}"] += 1
                print(json.dumps(scored, ensure_ascii=False), flush=True)
    print(json.dumps(dict(sorted(totals.items()))))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path)
    parser.add_argument("--remind", action="store_true")
    arguments = parser.parse_args()
    asyncio.run(main(arguments.config, "remind" if arguments.remind else "auto"))
