"""This module reads "Label: text" from a model's reply, however the model dressed the label up."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

# Bullets, numbering, quote and heading marks, and the opening of bold.
_MARKUP = r"[ \t>#*_•-]{0,12}(?:(?:step )?\d{1,2}[.):、][ \t*_]{0,6})?"
# A step number, the close of bold on either side of the colon, and the colon.
_COLON = r"[ \t]?#?\d{0,2}[*_]{0,3}[ \t]?[:：](?:[*_]{1,3}(?=\s|$|[^\x00-\x7f]))?"
_LINE_WITH_COLON = re.compile(r"^[^\n:：]*+[:：].*", re.M)
# A closed fence that does not wrap the whole reply, and a Python annotation such as "answer: int = 4".
_CODE = re.compile(r"(?<=[\s:：])```.*?```|^[ \t]*[a-z_]+: [\w\[\], |]{1,40} = ", re.S | re.M)


@dataclass(frozen=True)
class Field:
    """A Field is what follows one label in a reply."""

    name: str
    text: str
    """The text up to the next label."""
    rest: str
    """The text up to the end of the reply: an answer may itself hold what looks like a label."""

    @property
    def line(self) -> str:
        return self.text.partition("\n")[0].strip()


class Labels:
    """Labels finds the fields of one format in a reply.

    Each keyword names a field, and its value is a pattern for that field's label in any letter case.
    A label counts at the start of a line or of a sentence, but not in code.
    """

    def __init__(self, **patterns: str) -> None:
        labels = "|".join(f"(?P<{name}>{pattern})" for name, pattern in patterns.items())
        self._pattern = re.compile(rf"(?:^|(?<=[.!?] )|(?<=[。！？])){_MARKUP}(?:{labels}){_COLON}", re.I | re.M)

    def first(self, reply: str, *names: str) -> Field | None:
        """Find the earliest field that has one of these names."""
        matches = self._find_all(reply)
        for match in matches:
            if match.lastgroup in names:
                following = next(matches, None)
                text = reply[match.end() : following.start() if following else None]
                return Field(match.lastgroup, text.strip(), reply[match.end() :].strip())
        return None

    def text(self, reply: str, name: str) -> str:
        field = self.first(reply, name)
        return field.text if field else ""

    def before(self, reply: str) -> str:
        """Return what precedes the first label, which is the whole reply if it has none."""
        match = next(self._find_all(reply), None)
        return reply[: match.start() if match else None].strip()

    def _find_all(self, reply: str) -> Iterator[re.Match[str]]:
        """Find the labels in order. A reply is read again and again as it grows, so lines with no colon are skipped."""
        prose = _mask_code(reply)
        for line in _LINE_WITH_COLON.finditer(prose):
            yield from self._pattern.finditer(prose, *line.span())


def _mask_code(reply: str) -> str:
    """Hide the colons in code. The length stays the same, so that positions hold for the reply."""
    if "```" not in reply and " = " not in reply:
        return reply
    return _CODE.sub(lambda code: code[0].replace(":", ".").replace("：", "."), reply)
