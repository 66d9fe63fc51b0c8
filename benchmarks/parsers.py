"""Measure how each parser's time grows on its worst input. Run it as `python -m benchmarks.parsers`.

An input is one piece repeated, alone or after an opening. In linear time, 8 times the text takes 8 times as long.
"""

import sys
import time
from collections.abc import Callable

from tests.parsers import PARSERS, PIECES

SHORT, LONG = 2_000, 16_000
OPENINGS = "", '{"a": ', "#E1 = search[", "Action: a"
# Below this, a ratio is mostly noise.
MEASURABLE_SECONDS = 0.005


def seconds(parse: Callable[[str], object], opening: str, piece: str, length: int) -> float:
    text = f"{opening}{piece * (length // len(piece))}x"
    started = time.process_time()
    parse(text)
    return time.process_time() - started


def report(name: str) -> str:
    parse, slowest, steepest = PARSERS[name], 0.0, (0.0, "")
    for opening in OPENINGS if name in ("json", "arguments", "plan", "react") else [""]:
        for piece in PIECES:
            if (long := seconds(parse, opening, piece, LONG)) > MEASURABLE_SECONDS:
                long = min(long, seconds(parse, opening, piece, LONG))
                short = min(seconds(parse, opening, piece, SHORT) for _ in range(2))
                steepest = max(steepest, (long / short, opening + piece))
            slowest = max(slowest, long)
    growth = f"{steepest[0]:.0f} times, on {steepest[1]!r}" if steepest[0] else "too quick to tell"
    return f"{name:14}{1000 * slowest:6.0f} ms at worst; {growth}"


if __name__ == "__main__":
    for name in sys.argv[1:] or PARSERS:
        print(report(name), flush=True)
