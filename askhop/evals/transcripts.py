"""What each strategy did with each question. One file apiece, so that a kill loses none that is finished."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from askhop.core.records import Message, Passage
from askhop.core.sentences import SENTENCE_END
from askhop.engine.result import Result
from askhop.evals.questions import Item
from askhop.evals.scoring import Score, score

QUOTED_LENGTH = 50


@dataclass(frozen=True)
class RecordedCall:
    prompt: list[Message]
    reply: str


@dataclass
class RecordedRun:
    strategy: str
    item: Item
    turn_id: int
    seconds: float = 0
    """Over every sitting, without the work that an interruption threw away."""
    calls: list[RecordedCall] = field(default_factory=list)
    retrieved: list[Passage] = field(default_factory=list)
    """What the tools gave. Once the turn is over, only what its last call was shown."""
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
    folder: Path

    def load(self, strategy: str, item: Item) -> RecordedRun | None:
        return _read(self._file(strategy, item))

    def save(self, transcript: RecordedRun) -> None:
        write_whole(self._file(transcript.strategy, transcript.item), _TRANSCRIPT.dump_json(transcript))

    def export(self, file: Path) -> None:
        """All that are finished, those of earlier runs with other strategies or questions too."""
        finished = [found for path in self.folder.glob("*.json") if (found := _read(path)) and found.result]
        finished.sort(key=lambda transcript: transcript.turn_id)
        write_whole(file, "".join(json.dumps(t.as_data(), ensure_ascii=False) + "\n" for t in finished).encode())

    def _file(self, strategy: str, item: Item) -> Path:
        return self.folder / f"{strategy}-{hashlib.sha256(item.key.encode()).hexdigest()[:16]}.json"


def share_found(titles: Iterable[str], passages: Iterable[Passage]) -> float:
    wanted = {title.casefold() for title in titles}
    return len(wanted & {p.source.title.removesuffix(" - Wikipedia").casefold() for p in passages}) / len(wanted)


def write_whole(file: Path, data: bytes) -> None:
    """A kill leaves the old file or the new one, never a part."""
    draft = file.with_suffix(".part")
    draft.write_bytes(data)
    draft.replace(file)


def _read(file: Path) -> RecordedRun | None:
    try:
        return _TRANSCRIPT.validate_json(file.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def _is_quoted(passage: Passage, prompt: str) -> bool:
    """By its text, since a title alone may have come from the question. Strategies clip, so one sentence will do."""
    text = " ".join(passage.text.split())
    rests = [text, *(text[end.end() :].lstrip() for end in SENTENCE_END.finditer(text[:-QUOTED_LENGTH]))]
    return any(rest[:QUOTED_LENGTH] in prompt for rest in rests)
