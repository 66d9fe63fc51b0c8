"""All that an answer depends on besides its question and strategy. Results under other conditions are kept apart."""

import hashlib
import inspect
import json
from collections.abc import Sequence
from pathlib import Path

from askhop.core.records import Passage
from askhop.evals.transcripts import write_whole
from askhop.extensions import load_extensions
from askhop.settings import Settings

_ROOT = Path(__file__).parents[2]
# Not the scoring: kept answers are scored afresh each time.
_CODE = (
    "strategies/**/*.py",
    "askhop/*.py",
    "askhop/core/*.py",
    "askhop/engine/*.py",
    "askhop/features/**/*.py",
    "askhop/models/*.py",
    "askhop/evals/baseline.py",
    "askhop/evals/corpus.py",
)


def conditions_of(settings: Settings, paragraphs: Sequence[Passage]) -> dict[str, str]:
    """Digests, since settings may hold secrets."""
    extensions = load_extensions(settings)
    runs = [strategy.run for strategy in extensions.strategies] + [tool.run for tool in extensions.tools]
    files = [file for pattern in _CODE for file in sorted(_ROOT.glob(pattern))]
    files += [Path(name) for run in runs if (name := getattr(inspect.getmodule(run), "__file__", None))]
    return {
        "model": digest(
            settings.model.model_dump(exclude={"timeout", *(["base_url"] if settings.model.local else [])})
        ),
        "corpus": digest(paragraphs),
        "settings": digest(settings.model_dump(include={"search", "tools", "mcp", "budget", "evidence"})),
        "code": digest([extensions.additions, [file.read_bytes() for file in files]]),
    }


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]


def claim(folder: Path, conditions: dict[str, str]) -> list[str]:
    """Mark a folder as being for these conditions. If it has results under others, name those that differ."""
    file = folder / "conditions.json"
    if file.exists() and any(folder.glob("*-*.json")):
        earlier = json.loads(file.read_bytes())
        return [name for name, value in conditions.items() if earlier.get(name) != value]
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(file, json.dumps(conditions).encode())
    return []
