"""This module keeps what each strategy did with each question, and the conditions under which it ran.

Each run has a file of its own, so that a kill loses none that has finished. The conditions are all that an answer
depends on besides its question and strategy. Runs under other conditions are kept in another folder.
"""

import hashlib
import inspect
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from askhop.core.records import Message, Passage
from askhop.core.sentences import SENTENCE_END
from askhop.engine.result import Result
from askhop.evals.datasets import KnownQuestion
from askhop.evals.scoring import Score, score
from askhop.extensions import load_extensions
from askhop.settings import ModelSettings, Settings

QUOTED_LENGTH = 50

_ROOT = Path(__file__).parents[2]
# The scoring is not among these, since kept answers are scored afresh each time.
_CODE = (
    "strategies/**/*.py",
    "askhop/*.py",
    "askhop/core/*.py",
    "askhop/engine/*.py",
    "askhop/features/**/*.py",
    "askhop/models/*.py",
    "askhop/evals/eval_qa.py",
    "askhop/evals/corpus.py",
)


@dataclass(frozen=True)
class RecordedCall:
    """A RecordedCall is a prompt as the server got it, and the text of its reply."""

    prompt: list[Message]
    reply: str


@dataclass
class RecordedRun:
    """A RecordedRun is the transcript of one strategy's turn on one question."""

    strategy: str
    item: KnownQuestion
    turn_id: int
    seconds: float = 0
    """The time over every attempt, without the work that an interruption threw away."""
    calls: list[RecordedCall] = field(default_factory=list)
    retrieved: list[Passage] = field(default_factory=list)
    """The passages that the tools gave. Once the turn is over, only those that its last call was shown remain."""
    result: Result | None = None

    @property
    def is_answered(self) -> bool:
        return self.result is not None and self.result.status == "answered"

    @property
    def score(self) -> Score | None:
        if not (self.result and self.is_answered):
            return None
        return score(self.item.question, self.result.answer, self.item.gold)

    @property
    def evidence(self) -> float | None:
        return share_found(self.item.supporting_titles, self.retrieved) if self.item.supporting_titles else None

    def finish(self, result: Result) -> None:
        prompt = " ".join(" ".join(m.content for call in self.calls[-1:] for m in call.prompt).split())
        self.retrieved = [passage for passage in dict.fromkeys(self.retrieved) if _is_quoted(passage, prompt)]
        self.result = result

    def as_data(self) -> dict[str, Any]:
        judged = self.score
        return {
            **asdict(self.item),
            "document": self.item.document and self.item.document.name,
            "score": judged and asdict(judged),
            **(self.result.as_data() if self.result else {}),
            "strategy": self.strategy,
            "seconds": round(self.seconds, 2),
            "evidence": self.evidence,
            "titles_in_last_call": list(dict.fromkeys(passage.source.title for passage in self.retrieved)),
            "model_calls": [asdict(call) for call in self.calls],
        }


_TRANSCRIPT = TypeAdapter(RecordedRun)


@dataclass(frozen=True)
class Transcripts:
    """Transcripts is a folder of recorded runs."""

    folder: Path

    def load(self, strategy: str, item: KnownQuestion) -> RecordedRun | None:
        return _read(self._file(strategy, item))

    def save(self, transcript: RecordedRun) -> None:
        write_whole(self._file(transcript.strategy, transcript.item), _TRANSCRIPT.dump_json(transcript))

    def export(self, file: Path) -> None:
        """Write every finished run to one JSONL file, also those of earlier strategies and questions."""
        finished = [run for run in map(_read, self.folder.glob("*.json")) if run and run.result]
        finished.sort(key=lambda transcript: transcript.turn_id)
        write_whole(file, "".join(json.dumps(t.as_data(), ensure_ascii=False) + "\n" for t in finished).encode())

    def _file(self, strategy: str, item: KnownQuestion) -> Path:
        return self.folder / f"{strategy}-{hashlib.sha256(item.key.encode()).hexdigest()[:16]}.json"


def share_found(titles: Iterable[str], passages: Iterable[Passage]) -> float:
    """Return the share of these titles that the passages come from."""
    wanted = {title.casefold() for title in titles}
    return len(wanted & {p.source.title.removesuffix(" - Wikipedia").casefold() for p in passages}) / len(wanted)


def write_whole(file: Path, data: bytes) -> None:
    """Write a file so that a kill leaves the old one or the new one, and never a part."""
    draft = file.with_suffix(".part")
    draft.write_bytes(data)
    draft.replace(file)


def _read(file: Path) -> RecordedRun | None:
    try:
        return _TRANSCRIPT.validate_json(file.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def _is_quoted(passage: Passage, prompt: str) -> bool:
    """Say whether a prompt holds a sentence of a passage. A title would not do, since the question may hold it."""
    text = " ".join(passage.text.split())
    rests = [text, *(text[end.end() :].lstrip() for end in SENTENCE_END.finditer(text[:-QUOTED_LENGTH]))]
    return any(rest[:QUOTED_LENGTH] in prompt for rest in rests)


def digest_conditions(settings: Settings, paragraphs: Sequence[Passage]) -> dict[str, str]:
    """Return a digest of each condition. The conditions themselves are not stored, since they may hold secrets."""
    extensions = load_extensions(settings)
    runs = [strategy.run for strategy in extensions.strategies] + [tool.run for tool in extensions.tools]
    files = [file for pattern in _CODE for file in sorted(_ROOT.glob(pattern))]
    module_files = [getattr(inspect.getmodule(run), "__file__", None) for run in runs]
    files += [Path(name) for name in module_files if name]
    return {
        "model": digest(identify_model(settings.model)),
        "corpus": digest(paragraphs),
        "settings": digest(settings.model_dump(include={"search", "tools", "mcp", "budget", "evidence"})),
        "code": digest([extensions.additions, [file.read_bytes() for file in files]]),
    }


def identify_model(model: ModelSettings) -> dict[str, Any]:
    """Return the settings that bear on a model's replies. A local server may come back on another port."""
    return model.model_dump(exclude={"timeout", "base_url"} if model.local else {"timeout"})


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]


def reserve_folder(folder: Path, conditions: dict[str, str]) -> list[str]:
    """Mark a folder as being for these conditions. If it has results under others, name those that differ."""
    file = folder / "conditions.json"
    if file.exists() and any(folder.glob("*-*.json")):
        earlier = json.loads(file.read_bytes())
        return [name for name, value in conditions.items() if earlier.get(name) != value]
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(file, json.dumps(conditions).encode())
    return []
