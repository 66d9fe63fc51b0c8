"""`askhop eval recall`: how much of the evidence for a question memory brings back."""

import json
from pathlib import Path

from askhop.evals.recall import evaluate_recall
from askhop.settings import Settings


async def run_eval_recall(settings: Settings, file: Path, as_json: bool) -> None:
    figures = await evaluate_recall(settings, file)
    lines = (f"{name}: {value}" for name, value in figures.items())
    print(json.dumps(figures, indent=2) if as_json else "\n".join(lines))
