"""Does the Self-Ask parser read logged runs? python benchmarks/selfask_parser.py TRAJECTORIES.jsonl

Each row has a `strategy` and the `text` of a whole run. At each of the model's turns the parser gets the rest of
the run, as from a model that does not stop, and must find the next move and nothing more.
"""

import json
import re
import sys
from pathlib import Path

from strategies.selfask import parse

MOVE = re.compile(r"^(Follow up|So the final answer is): *(.*)", re.M)
OUR_TURN = re.compile(r"^(?:Question|Intermediate answer):.*\n", re.M)

if __name__ == "__main__":
    rows = map(json.loads, Path(sys.argv[1]).read_text(encoding="utf-8").splitlines())
    runs = [row["text"] for row in rows if row["strategy"] == "self_ask"]
    replies = [run[turn.end() :] for run in runs for turn in OUR_TURN.finditer(run)]
    right = 0
    for reply in replies:
        label, text = MOVE.search(reply).groups()
        move = parse(reply)
        right += (move.name, move.line) == ("follow_up" if label == "Follow up" else "final", text.strip())
    print(f"{right} of {len(replies)} turns in {len(runs)} runs")
    sys.exit(right != len(replies))
