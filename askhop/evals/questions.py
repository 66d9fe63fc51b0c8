"""Questions with known answers."""

from dataclasses import dataclass, replace
from pathlib import Path

from askhop.evals.rows import Row, read_rows

BUILT_IN = Path(__file__).with_name("questions.jsonl")


@dataclass(frozen=True)
class Item:
    id: str
    question: str
    gold: tuple[str, ...]
    """The answer, then its aliases."""
    supporting_titles: tuple[str, ...] = ()


def read_questions(file: Path) -> list[Item]:
    return [_item(row, number) for number, row in enumerate(read_rows(file, ("question", "answer")), 1)]


def _item(row: Row, number: int) -> Item:
    answers = row.texts("answer") if isinstance(row.fields.get("answer"), list) else ()
    gold = *(answers or [row.text("answer")]), *row.texts("aliases")
    item = Item(str(number), row.text("question"), gold, row.texts("supporting_titles"))
    return replace(item, id=row.text("id")) if row.texts("id") else item
