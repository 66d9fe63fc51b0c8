"""Questions with known answers."""

from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

from askhop.core.records import File
from askhop.core.translator import Failure
from askhop.evals.rows import ScoreRow, read_rows

BUILT_IN = Path(__file__).with_name("questions.jsonl")


@dataclass(frozen=True)
class Item:
    id: str
    question: str
    gold: tuple[str, ...]
    """The answer, then its aliases."""
    supporting_titles: tuple[str, ...] = ()
    document: File | None = None
    """It is sent with the question."""

    @property
    def key(self) -> str:
        """The same question about another file is another question."""
        return self.question + (sha256(self.document.data).hexdigest() if self.document else "")


def read_questions(file: Path) -> list[Item]:
    return [_item(row, number) for number, row in enumerate(read_rows(file, ("question", "answer")), 1)]


def _item(row: ScoreRow, number: int) -> Item:
    answers = row.texts("answer") if isinstance(row.fields.get("answer"), list) else ()
    gold = *(answers or [row.text("answer")]), *row.texts("aliases")
    item = Item(str(number), row.text("question"), gold, row.texts("supporting_titles"), _read_document(row))
    return replace(item, id=row.text("id")) if row.texts("id") else item


def _read_document(row: ScoreRow) -> File | None:
    """The field has a name and a text, or else a path from the folder of the questions."""
    if isinstance(fields := row.fields.get("document"), dict):
        inline = replace(row, fields=fields)
        return File(inline.text("name"), inline.text("text").encode())
    if not row.texts("document"):
        return None
    path = row.file.parent / row.text("document")
    try:
        return File(path.name, path.read_bytes())
    except OSError as error:
        raise Failure("file", file=path, cause=error.strerror) from None
