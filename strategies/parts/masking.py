"""Takes a task's own values out of a text that is kept for other tasks."""

import re

MASK = "X"

# Chinese has no capitals to tell a name by, so its pieces are all pairs of characters, which overlap.
_PIECE = re.compile(r"(?=(\d+|[\u3400-\u9fff]{2}|[^\W\d_\u3400-\u9fff]+))(?:[\u3400-\u9fff]|\1)")
_OPENERS = """a after an and are at before by calculate can do does each find first for from given how i if in
    is it list of on options question the then there to user assistant what when where which who why with"""


def mask_values(text: str, task: str) -> str:
    """The text with X for each number, capitalised word and Chinese word that it shares with the task."""
    values = {piece.casefold() for piece in _PIECE.findall(task) if not piece.islower()}
    values -= set(_OPENERS.split())
    characters = list(text)
    for piece in _PIECE.finditer(text):
        if piece[1].casefold() in values:
            characters[piece.start() : piece.end(1)] = "\0" * len(piece[1])
    return re.sub("\0+", MASK, "".join(characters))
