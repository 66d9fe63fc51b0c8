"""Measure how long an upload at the limit holds up other chats, and its memory besides the parser's child.

python benchmarks/uploads.py chinese
"""

import argparse
import asyncio
import json
import random
import resource
import time
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

from askhop.api import ask_at
from askhop.app import open_app
from askhop.engine.result import Silent
from askhop.features.tables.table_records import MAX_CHARACTERS
from askhop.settings import ModelSettings, Settings

# A file without a question is only stored, so no call is made.
UNUSED_MODEL = ModelSettings(base_url="http://127.0.0.1:9/v1")
# Each language has its words and the space between them. Words are drawn by Zipf's law.
VOCABULARIES = {
    "english": ([f"w{number:x}k" for number in range(30_000)], " "),
    "chinese": ([chr(0x4E00 + number) for number in range(3500)], ""),
}


def write_text(file: Path, language: str, characters: int) -> None:
    words, space = VOCABULARIES[language]
    rng, weights = random.Random(1), list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    with file.open("w", encoding="utf-8") as out:
        while True:
            line = space.join(rng.choices(words, cum_weights=weights, k=60))
            characters -= len(line) + 1
            if characters <= 0:
                return
            out.write(f"{line}\n")


def peak_megabytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


async def run(folder: Path, language: str) -> None:
    """Upload a file while another chat commits ten times a second. Its wait includes that for the event loop."""
    file = folder / "long.txt"
    write_text(file, language, MAX_CHARACTERS)
    async with open_app(Settings(data_dir=folder, model=UNUSED_MODEL)) as app:
        before, started, cpu, waits = peak_megabytes(), time.monotonic(), time.process_time(), []
        upload = asyncio.create_task(ask_at(app, "benchmark", "", None, Silent(), files=[file]))
        while not upload.done():
            start = time.monotonic()
            await asyncio.sleep(0.1)
            await app.database.try_writing()
            waits.append(time.monotonic() - start - 0.1)
        if error := upload.result().error:
            raise SystemExit(error)
    figures = {
        "language": language,
        "seconds": round(time.monotonic() - started, 1),
        "cpu_seconds": round(time.process_time() - cpu, 1),
        "median_wait": round(sorted(waits)[len(waits) // 2], 3),
        "longest_wait": round(max(waits), 3),
        "more_megabytes": peak_megabytes() - before,
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("language", choices=VOCABULARIES)
    with TemporaryDirectory() as temporary:
        asyncio.run(run(Path(temporary), parser.parse_args().language))
