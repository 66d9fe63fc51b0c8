"""Count the answers that reach Telegram whole.

    python benchmarks/rendering.py answers.jsonl [--rich]

Each line of the file is a JSON object with a `text` field. The checks read the source with patterns of
their own and see only what Telegram would be sent, so they share no code with the renderer. With --rich,
messages with a table or formula go as rich messages, and are read as the tests' Bot API server reads them.
"""

import argparse
import json
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable
from itertools import combinations
from pathlib import Path

from telegram import MessageEntity

from bot.telegram.rendering.blocks import to_rich_message
from bot.telegram.rendering.phone_layout import render
from bot.telegram.rendering.splitting import split

sys.path.append(str(Path(__file__).parents[1]))
from tests.servers.rich_messages import InvalidRichMessage, Shown, read_rich_message

Message = tuple[str, list[MessageEntity]]

CODE = ("code", "pre")
# Chinese, Japanese and Korean words touch their neighbours once markup is gone, so they count by character.
WORD = r"[^\W_\u1100-\u11ff\u3040-\u9fff]+|[^\W_]"
FENCE = re.compile(r"^( *)(`{3,})[^`\n]*\n(.*?)(?:^ *\2`* *$|\Z)", re.MULTILINE | re.DOTALL)
INLINE_CODE = re.compile(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)")
FORMULA = re.compile(r"\\\(.*?\\\)|\\\[.*?\\\]|\$\$.*?\$\$|\$[^\s$][^$\n]*(?<!\s)\$(?!\d)", re.DOTALL)
TARGET = re.compile(r"(?<=\])\((https?://(?:[^\s()]|\([^\s()]*\))+)\)")
NOT_WORDS = re.compile(r"\\(?:begin|end)\{\w+\*?\}|\\[a-zA-Z]+|<br ?/?>|(?<=\])\([#/][^\s)]*\)")
TABLE_RULE = re.compile(r"^(?=.*\|)[ >|:]*-[-|: ]*$", re.MULTILINE)
MARKUP = re.compile(
    r"(?<!\w)\*\*\S.*?\*\*|(?<![\w*])\*\w[\w ]*\w\*(?!\w)|~~\S.*?~~|`.+`|```|^#{1,6} |^ *[-*] |^> "
    r"|\]\(http|\| *:?---|\\[()\[\]]|\\(?:frac|sqrt|times|text|left|begin|boxed)\b|\$\$|[_^]\{",
    re.MULTILINE,
)


def deliver(markdown: str) -> list[Message]:
    return [(part.text, part.entities()) for part in split(render(markdown))]


def has_every_word(source: str, messages: list[Message]) -> bool:
    """Check that words and link targets arrive as often as they were written, and formulas' letters and digits."""
    text = "\n".join(text for text, _ in messages)
    prose = FENCE.sub(r"\3", source)
    urls = text + " ".join(entity.url or "" for _, entities in messages for entity in entities)
    if not all(url in urls for url in TARGET.findall(prose)):
        return False
    prose = TARGET.sub("", prose)
    words = _count(WORD, NOT_WORDS.sub(" ", FORMULA.sub(" ", prose)))
    characters = _count(r"[^\W_]", NOT_WORDS.sub(" ", prose))
    return words <= _count(WORD, text) and characters <= _count(r"[^\W_]", text)


def has_verbatim_code(source: str, messages: list[Message]) -> bool:
    """Check that code arrives as code, line for line. Telegram itself trims the end of a message."""
    code = "\n".join(_covered(text, e) for text, entities in messages for e in entities if e.type in CODE)
    blocks = [re.sub(rf"(?m)^ {{0,{len(indent)}}}", "", body) for indent, _, body in FENCE.findall(source)]
    snippets = [body.strip() for _, body in INLINE_CODE.findall(FENCE.sub("", source))]
    return all(_trimmed(piece) in _trimmed(code) for piece in blocks + snippets)


def has_no_markup(source: str, messages: list[Message]) -> bool:
    for text, entities in messages:
        units = bytearray(text.encode("utf-16-le"))
        for entity in entities:
            if entity.type in CODE:
                units[2 * entity.offset : 2 * _end(entity)] = "x".encode("utf-16-le") * entity.length
        if MARKUP.search(units.decode("utf-16-le")):
            return False
    return True


def has_valid_parts(source: str, messages: list[Message]) -> bool:
    for text, entities in messages:
        length = len(text.encode("utf-16-le")) // 2
        if not (
            text.strip()
            and "\0" not in text
            and length <= 4096
            and len(entities) <= 100
            and all(0 <= entity.offset < _end(entity) <= length for entity in entities)
            and all(re.match(r"(?i)https?://\w", e.url or "") for e in entities if e.type == "text_link")
            and all(_may_meet(*pair) for pair in combinations(entities, 2))
        ):
            return False
    return True


CHECKS: dict[str, Callable[[str, list[Message]], bool]] = {
    "every word": has_every_word,
    "code verbatim": has_verbatim_code,
    "no raw markup": has_no_markup,
    "valid parts": has_valid_parts,
}


def read_rich(markdown: str) -> list[Shown]:
    """Read what each of an answer's messages shows, rich or not."""
    shown = []
    for part in split(render(markdown, rich=True)):
        entities = part.entities()
        code, urls = [_covered(part.text, e) for e in entities if e.type in CODE], [e.url for e in entities if e.url]
        rich = to_rich_message(part)
        shown.append(read_rich_message(rich) if rich else Shown(part.text, code=code, urls=urls))
    return shown


def rich_failures(source: str) -> list[str]:
    try:
        shown = read_rich(source)
    except InvalidRichMessage:
        return ["valid parts"]
    text, code = "\n".join(part.text for part in shown), [piece for part in shown for piece in part.code]
    prose = re.sub("⟦.*?⟧", "x", text, flags=re.DOTALL)
    for piece in sorted(code, key=len, reverse=True):
        prose = prose.replace(piece, "x", 1)
    urls, as_code = " ".join(url for part in shown for url in part.urls), "\n".join(code)
    tables = len(TABLE_RULE.findall(FENCE.sub("", source)))
    passed = {
        "every word": has_every_word(source, [(f"{text} {urls}", [])]),
        "code verbatim": has_verbatim_code(source, [(as_code, [MessageEntity("pre", 0, 2 * len(as_code))])]),
        "no raw markup": not MARKUP.search(prose),
        "real tables": sum(len(part.tables) for part in shown) >= tables,
    }
    return [name for name, has_passed in passed.items() if not has_passed]


def failures(source: str, messages: list[Message]) -> list[str]:
    return [name for name, check in CHECKS.items() if not check(source, messages)]


def _may_meet(outer: MessageEntity, inner: MessageEntity) -> bool:
    if inner.offset >= _end(outer):
        return True
    if inner.offset < outer.offset or _end(inner) > _end(outer) or inner.type.endswith("blockquote"):
        return False
    return outer.type.endswith("blockquote") or (outer.type not in CODE and inner.type not in CODE)


def _count(pattern: str, text: str) -> Counter[str]:
    return Counter(re.findall(pattern, unicodedata.normalize("NFKD", text)))


def _covered(text: str, entity: MessageEntity) -> str:
    return text.encode("utf-16-le")[2 * entity.offset : 2 * _end(entity)].decode("utf-16-le")


def _end(entity: MessageEntity) -> int:
    return entity.offset + entity.length


def _trimmed(code: str) -> str:
    return "\n".join(line.rstrip() for line in code.split("\n")).strip("\n")


def main() -> None:
    parser = argparse.ArgumentParser(description="Count the answers that reach Telegram whole.")
    parser.add_argument("answers", type=Path, help="a JSONL file with a `text` field on each line")
    parser.add_argument("--rich", action="store_true", help="with real tables and formulas")
    arguments = parser.parse_args()
    with arguments.answers.open(encoding="utf-8") as lines:
        sources = [json.loads(line)["text"] for line in lines]
    results = [rich_failures(source) if arguments.rich else failures(source, deliver(source)) for source in sources]
    for number, failed in enumerate(results, 1):
        if failed:
            print(f"line {number} fails: {', '.join(failed)}")
    for name in [*CHECKS, "real tables"] if arguments.rich else CHECKS:
        print(f"{name}: {sum(name not in failed for failed in results)}/{len(results)}")
    print(f"all checks: {results.count([])}/{len(results)}")


if __name__ == "__main__":
    main()
