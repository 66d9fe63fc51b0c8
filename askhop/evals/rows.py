"""Reads the rows of a JSONL, JSON or CSV file, as people and spreadsheets save them."""

import ast
import csv
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import Any

from askhop.core.strings import sanitize_text
from askhop.core.translator import Failure, Translator
from askhop.settings import read_text

TITLE_LINES = 20
"""How far down a header may stand."""

# A code fence around the whole file, and the end mark of old Windows programs.
_DEBRIS = re.compile(r"\A```\w*|^```\s*\Z|\x1a\Z", re.M)
_BETWEEN = re.compile(r"[\s,\[\]]*")


@dataclass(frozen=True)
class ScoreRow:
    file: Path
    line: int
    fields: dict[str, Any]

    def text(self, name: str) -> str:
        """A field that must be there."""
        if text := self._plain(name, self.fields.get(name)):
            return text
        raise self.error("no_field", name=name)

    def texts(self, name: str) -> tuple[str, ...]:
        """A list, which may be missing. In one cell it is written in brackets, or with | between its items."""
        value = self.fields.get(name)
        if isinstance(value, str):
            cell, value = value.strip(), value.split("|")
            if cell.startswith("["):
                with suppress(ValueError, SyntaxError):
                    value = ast.literal_eval(cell)
        items = (self._plain(name, item) for item in (value if isinstance(value, list) else [value]))
        return tuple(item for item in items if item)

    def error(self, cause: str, **values: str) -> Failure:
        return _explain_bad_row(self.file, self.line, cause, **values)

    def _plain(self, name: str, value: object) -> str:
        if isinstance(value, list | dict):
            raise self.error("not_plain", name=name)
        return "" if value is None else sanitize_text(str(value)).strip()


def read_rows(file: Path, wanted: Sequence[str]) -> list[ScoreRow]:
    text = _DEBRIS.sub("", read_text(file)).replace("\xa0", " ")
    is_json = file.suffix.lower() in (".jsonl", ".json") or re.match(r"[\s\[]*\{", text)
    rows = list(_read_json_rows(file, text) if is_json else _read_csv_rows(file, text, wanted))
    if not rows:
        raise Failure("data_empty", file=file)
    if not all(any(name in row.fields for row in rows) for name in wanted):
        raise Failure("data_columns", file=file, wanted=", ".join(wanted), found=", ".join(rows[0].fields))
    return rows


def _read_json_rows(file: Path, text: str) -> Iterator[ScoreRow]:
    """One object after another, whether on a line each, indented or in an array."""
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
        yield ScoreRow(file, line, {_name(key): field for key, field in value.items()})


def _read_csv_rows(file: Path, text: str, wanted: Sequence[str]) -> Iterator[ScoreRow]:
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
            if "".join(cells).strip() and [_name(cell) for cell in cells] != names:
                yield ScoreRow(file, line, dict(zip(names, cells, strict=False)))
            line = above + reader.line_num + 1
    except csv.Error:
        raise _explain_bad_row(file, line, "open_quote") from None


def _find_header(file: Path, lines: list[str], wanted: Sequence[str]) -> tuple[int, str, list[str]]:
    """The number of the first line that names the wanted fields, its delimiter, and all its names."""
    for number, line in enumerate(lines[:TITLE_LINES], 1):
        for delimiter in ",;\t|":
            names = [_name(cell) for cell in line.split(delimiter)]
            if set(wanted) <= set(names):
                return number, delimiter, names
    first = next(line.strip() for line in lines if line.strip())
    raise Failure("data_columns", file=file, wanted=", ".join(wanted), found=first[:100])


def _name(key: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", key.lower()))


def _explain_bad_row(file: Path, line: int, cause: str, **values: str) -> Failure:
    return Failure("data_row", file=file, line=line, cause=Translator()(f"eval.{cause}", **values))
