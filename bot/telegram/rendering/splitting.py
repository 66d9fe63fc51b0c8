"""This module cuts rich text into parts that each fit one Telegram message."""

import re
from bisect import bisect_right
from collections import deque
from dataclasses import replace
from itertools import accumulate, islice

import regex

from askhop.core.sentences import SENTENCE_END
from bot.telegram.rendering.richtext import CODE, RichText, Span, utf16_length

MAX_LENGTH = 4096
MAX_ENTITIES = 100
# Telegram's limit on raw input leaves this much for addresses when every character takes three bytes.
MAX_URL_BYTES = 32_768 - 3 * MAX_LENGTH

# The best cut ends a paragraph, then a line, a sentence or a word. It falls before the white space, which code keeps.
_BREAKS = [re.compile(r"(?<!\n)(?=\n\n)"), re.compile(r"(?=\n)"), SENTENCE_END, re.compile(r"(?<=\S)(?=\s)")]
_SPACE = regex.compile(r"\s*")


def split(text: RichText, *, reserved: int = 0) -> list[RichText]:
    """Split a text into the messages to send, in order. No part is blank, and each leaves `reserved` units free."""
    source = text.text
    spans = deque(sorted(text.spans, key=lambda span: span.start))
    parts = []
    start = 0
    while (start := _skip_space(source, start, spans)) < len(source):
        room = _measure_room(source, start, spans, MAX_LENGTH - reserved)
        end = start + _find_cut(source[start : start + MAX_LENGTH + 1], room)
        body = source[start:end].rstrip()
        reached = []
        while spans and spans[0].start < end:
            reached.append(spans.popleft())
        moved = (replace(span, start=span.start - start, end=span.end - start) for span in reached)
        parts.append(RichText(body, tuple(moved)).slice(0, len(body)))
        spans.extendleft(span for span in reversed(reached) if span.end > end)
        # The gap between two messages stands for one line break.
        start = end + 1 if source.startswith("\n", end) else end
    return [part for part in parts if part]


def _skip_space(source: str, start: int, spans: deque[Span]) -> int:
    """Pass the white space that Telegram would trim, but not the indentation of code."""
    space = _SPACE.match(source, start)
    end = space.end() if space else start
    for span in spans:
        if span.start >= end:
            break
        if span.style in CODE and span.end > end:
            return max(start, span.start, end - MAX_LENGTH // 2)
    return end


def _measure_room(source: str, start: int, spans: deque[Span], limit: int) -> int:
    """Count the characters from `start` that stay within every limit."""
    window = source[start : start + MAX_LENGTH]
    room = bisect_right(range(1, len(window) + 1), limit, key=lambda length: utf16_length(window[:length]))
    url_bytes = 0
    for count, span in enumerate(islice(spans, MAX_ENTITIES + 1), 1):
        url_bytes += len((span.url or "").encode())
        if count > MAX_ENTITIES or url_bytes > MAX_URL_BYTES:
            return max(1, min(room, span.start - start))
    return room


def _find_cut(window: str, room: int) -> int:
    """Find the best place to end a part that may hold `room` characters of `window`."""
    if room == len(window):
        return room
    window = window[: room + 1]
    edges = set(accumulate(map(len, regex.findall(r"\X", window)))) - {len(window)}
    for pattern in _BREAKS:
        if found := edges & {match.end() for match in pattern.finditer(window, room // 2)}:
            return max(found)
    # Only a grapheme longer than a whole message is ever cut.
    return max(edges, default=room)
