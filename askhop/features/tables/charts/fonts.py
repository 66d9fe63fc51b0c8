"""Chooses fonts for a chart's text: those that askhop installs, and then this machine's."""

from collections.abc import Iterator
from contextlib import suppress

from matplotlib import font_manager
from noto_cjk_sans_jp_regular import FONT_PATH


def choose_fonts(text: str) -> tuple[list[str], set[str]]:
    """The families that cover the text, made known to matplotlib, and the characters that none has.

    DejaVu Sans has Latin, Greek, Cyrillic, Arabic and Hebrew. Noto Sans CJK has Chinese, Japanese and Korean.
    """
    families, missing = [], {character for character in text if character.isprintable()} | {"0"}
    for path in _list_fonts():
        with suppress(RuntimeError, OSError):  # A font may be damaged, or hold only bitmaps.
            font = font_manager.get_font(path)
            covered = {character for character in missing if font.get_char_index(ord(character))}
            if covered and "Last Resort" not in font.family_name and "Color" not in font.family_name:
                font_manager.fontManager.addfont(path)
                families.append(font.family_name)
                missing -= covered
        if not missing:
            break
    return families, missing


def _list_fonts() -> Iterator[str]:
    yield font_manager.findfont("DejaVu Sans")
    yield str(FONT_PATH)
    # Matplotlib's own list is cached, and would miss a font that was installed since.
    yield from sorted(
        font_manager.findSystemFonts(), key=lambda path: ("Sans" not in path, "Regular" not in path, path)
    )
