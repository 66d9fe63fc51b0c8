"""This module reads questions and other rows from JSONL, JSON or CSV files, as people and spreadsheets save them."""

import ast
import csv
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from io import StringIO
from pathlib import Path
from typing import Any

from askhop.core.records import File
from askhop.core.strings import sanitize_text
from askhop.core.translator import Failure, Translator
from askhop.settings import read_text

BUILT_IN = Path(__file__).with_name("questions.jsonl")

TITLE_LINES = 20
"""The number of lines in which a CSV file's header is looked for."""

# This matches a code fence around the whole file, and the end mark of old Windows programs.
_DEBRIS = re.compile(r"\A```\w*|^```\s*\Z|\x1a\Z", re.M)
_BETWEEN = re.compile(r"[\s,\[\]]*")


@dataclass(frozen=True)
class KnownQuestion:
    """A KnownQuestion is a question with its right answer."""

    id: str
    question: str
    gold: tuple[str, ...]
    """The answer, and then its aliases."""
    supporting_titles: tuple[str, ...] = ()
    document: File | None = None
    """A file that is sent with the question."""

    @property
    def key(self) -> str:
        """The text that identifies the question. The same words about another file are another question."""
        return self.question + (sha256(self.document.data).hexdigest() if self.document else "")


@dataclass(frozen=True)
class DataRow:
    """A DataRow is one row of a data file, which knows its line so that an error can name it."""

    file: Path
    line: int
    fields: dict[str, Any]

    def text(self, name: str) -> str:
        """Return a field that must be there."""
        if text := self._to_text(name, self.fields.get(name)):
            return text
        raise self.error("no_field", name=name)

    def texts(self, name: str) -> tuple[str, ...]:
        """Return a list, which may be missing. In one cell it is written in brackets, or with | between its items."""
        value = self.fields.get(name)
        if isinstance(value, str):
            cell, value = value.strip(), value.split("|")
            if cell.startswith("["):
                with suppress(ValueError, SyntaxError):
                    value = ast.literal_eval(cell)
        items = (self._to_text(name, item) for item in (value if isinstance(value, list) else [value]))
        return tuple(item for item in items if item)

    def error(self, cause: str, **values: str) -> Failure:
        return _explain_bad_row(self.file, self.line, cause, **values)

    def _to_text(self, name: str, value: object) -> str:
        if isinstance(value, list | dict):
            raise self.error("not_plain", name=name)
        return "" if value is None else sanitize_text(str(value)).strip()


def read_questions(file: Path) -> list[KnownQuestion]:
    return [_read_question(row, number) for number, row in enumerate(read_rows(file, ("question", "answer")), 1)]


def _read_question(row: DataRow, number: int) -> KnownQuestion:
    answers = row.texts("answer") if isinstance(row.fields.get("answer"), list) else ()
    gold = *(answers or [row.text("answer")]), *row.texts("aliases")
    item = KnownQuestion(str(number), row.text("question"), gold, row.texts("supporting_titles"), _read_document(row))
    return replace(item, id=row.text("id")) if row.texts("id") else item


def _read_document(row: DataRow) -> File | None:
    """Read a question's file. The field has a name and a text, or else a path from the folder of the questions."""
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


def read_rows(file: Path, wanted: Sequence[str]) -> list[DataRow]:
    """Read a file's rows, and raise a Failure if there are none or a wanted field is in none."""
    text = _DEBRIS.sub("", read_text(file)).replace("\xa0", " ")
    is_json = file.suffix.lower() in (".jsonl", ".json") or re.match(r"[\s\[]*\{", text)
    rows = list(_read_json_rows(file, text) if is_json else _read_csv_rows(file, text, wanted))
    if not rows:
        raise Failure("data_empty", file=file)
    if not all(any(name in row.fields for row in rows) for name in wanted):
        raise Failure("data_columns", file=file, wanted=", ".join(wanted), found=", ".join(rows[0].fields))
    return rows


def _read_json_rows(file: Path, text: str) -> Iterator[DataRow]:
    """Yield one object after another, whether they are on a line each, indented or in an array."""
    decoder = json.JSONDecoder(parse_float=str, parse_constant=lambda _: None)
    line, start, end = 1, 0, 0
    while (gap := _BETWEEN.match(text, end)) and gap.end() < len(text):
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError:
            value = None
        if not isinstance(value, dict):
            raise _explain_bad_row(file, line, "not_json")
        yield DataRow(file, line, {_to_field_name(key): field for key, field in value.items()})


def _read_csv_rows(file: Path, text: str, wanted: Sequence[str]) -> Iterator[DataRow]:
    if not text.strip():
        return
    lines = StringIO(text).readlines()
    above, delimiter, names = _find_header(file, lines, wanted)
    if twice := next((name for name in wanted if names.count(name) > 1), None):
        raise _explain_bad_row(file, above, "field_twice", name=twice)
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    reader = csv.reader(lines[above:], delimiter=delimiter, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        for cells in reader:
            if "".join(cells[len(names) :]).strip():
                raise _explain_bad_row(file, line, "extra_cells", delimiter=delimiter)
            # Files that were joined repeat their header.
            if "".join(cells).strip() and [_to_field_name(cell) for cell in cells] != names:
                yield DataRow(file, line, dict(zip(names, cells, strict=False)))
            line = above + reader.line_num + 1
    except csv.Error:
        raise _explain_bad_row(file, line, "open_quote") from None


def _find_header(file: Path, lines: list[str], wanted: Sequence[str]) -> tuple[int, str, list[str]]:
    """Return the number of the first line that names the wanted fields, its delimiter, and all its names."""
    for number, line in enumerate(lines[:TITLE_LINES], 1):
        for delimiter in ",;\t|":
            names = [_to_field_name(cell) for cell in line.split(delimiter)]
            if set(wanted) <= set(names):
                return number, delimiter, names
    first = next(line.strip() for line in lines if line.strip())
    raise Failure("data_columns", file=file, wanted=", ".join(wanted), found=first[:100])


def _to_field_name(key: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", key.lower()))


def _explain_bad_row(file: Path, line: int, cause: str, **values: str) -> Failure:
    return Failure("data_row", file=file, line=line, cause=Translator()(f"eval.{cause}", **values))
