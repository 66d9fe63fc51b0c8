"""This module writes LaTeX as Unicode.

pylatexenc supplies symbols, accents and alphabets. Structure is read here, because its converter
drops unknown macros and whatever follows `%`, and writes the fraction of a+b and c as a+b/c.
"""

import re
from collections import deque
from functools import cache, lru_cache
from typing import Any

_TOKEN = re.compile(r"\\(?:begin|end)\{[a-zA-Z]+\*?\}|\\[a-zA-Z]+|\\.|\s+|.", re.DOTALL)
_SCRIPTS = {
    "^": dict(zip("0123456789+-−=()abcdehijkmnoprstxyT∘′*", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾ᵃᵇᶜᵈᵉʰⁱʲᵏᵐⁿᵒᵖʳˢᵗˣʸᵀ°′*", strict=True)),
    "_": dict(zip("0123456789+-−=()aeijkmnx", "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎ₐₑᵢⱼₖₘₙₓ", strict=True)),
}


def _list_macros(names: str) -> frozenset[str]:
    return frozenset(f"\\{name}" for name in names.split())


_FRACTIONS = _list_macros("frac dfrac tfrac cfrac")
_PLAIN = _list_macros(
    "text textbf textit textrm texttt textsf mathrm mathit mathsf mathtt mbox operatorname boldsymbol bm boxed"
)
_DECORATIONS = _list_macros("mathbb mathbf mathcal mathfrak mathscr hat bar vec dot ddot tilde")
_LAYOUT = _list_macros(
    """left right middle big bigl bigr bigg biggl biggr Big Bigl Bigr Bigg Biggl Biggr displaystyle textstyle limits
    nolimits nonumber hline !"""
)
_FUNCTIONS = _list_macros(
    """sin cos tan cot sec csc sinh cosh tanh coth sech csch arcsin arccos arctan arccot arcsec arccsc arcsinh arccosh
    arctanh arccoth arcsech arccsch log ln lg exp lim min max det gcd dim arg mod bmod"""
)
_SYMBOLS = {
    **dict.fromkeys(["~", r"\,", r"\;", r"\:", "\\ ", r"\quad", r"\qquad"], " "),
    **{r"\implies": "⇒", r"\iff": "⇔", r"\neg": "¬", r"\land": "∧", r"\lor": "∨", r"\|": "‖"},
    **{r"\ne": "≠", r"\lt": "<", r"\gt": ">", r"\lvert": "|", r"\rvert": "|", "\\\\": "\n", "&": ""},
}
_BRACKETS = {
    "pmatrix": "()",
    "bmatrix": "[]",
    "vmatrix": "||",
    "Vmatrix": "‖‖",
    "cases": "{}",
    "matrix": "[]",
}
_FACTOR = re.compile(r"√?(?:[0-9]+(?:[.,][0-9]+)*|\w(?:_\w)?|\([^()]*\))[⁰¹²³⁴-⁹ⁿ₀-ₜᵢ]*")
# Beside one of these a fraction is unambiguous without brackets.
_SEPARATORS = "+-−±=≈≠≡<>≤≥→⇒×·,;.\n"


def to_unicode(latex: str) -> str:
    """Convert a formula. What has no Unicode form stays as it was written."""
    try:
        text = _convert_sequence(deque(_TOKEN.findall(latex)))
    except RecursionError:
        return latex
    text = "\n".join(" ".join(line.split()) for line in text.strip().split("\n"))
    return re.sub(r"(?<=[(\[⌊⌈]) | (?=[)\]⌋⌉])", "", text)


def _convert_sequence(tokens: deque[str], closer: str = "", grid: bool = False) -> str:
    """Convert tokens up to `closer`. In a grid, commas part the cells and semicolons the rows."""
    text = ""
    while tokens and (token := tokens.popleft()) != closer:
        if grid and token in ("&", "\\\\"):
            text = text.rstrip(" ,") + (", " if token == "&" else "; ")
        elif token in _FRACTIONS:
            text += _convert_fraction(tokens, text.rstrip(" ")[-1:], closer)
        else:
            piece = _convert(token, tokens)
            text += " " + piece if token in _FUNCTIONS and text[-1:].isalnum() else piece
    return text


def _convert(token: str, tokens: deque[str]) -> str:
    """Convert one token, taking its arguments from `tokens`."""
    following = tokens[0] if tokens else ""
    if token == "{":
        group = _convert_sequence(tokens, "}")
        return _factor(group) if tokens and tokens[0] == "^" and group else group
    if token in _SCRIPTS:
        return _convert_script(token, _convert_argument(tokens), tokens)
    if token == r"\sqrt":
        degree = _convert_sequence(tokens, "]") if following == "[" and tokens.popleft() else ""
        root = (_convert_script("^", degree, tokens) if degree else "") + "√" + _factor(_convert_argument(tokens))
        return f"({root})" if _runs_on(tokens) else f" {root}" if degree else root
    if token == r"\binom":
        return f"C({_convert_argument(tokens)}, {_convert_argument(tokens)})"
    if token == r"\pmod":
        return f" (mod {_convert_argument(tokens)})"
    if token == r"\not":
        return _convert_argument(tokens) + "\u0338"
    if token == r"\overline":
        return "".join(character + "\u0305" for character in _convert_argument(tokens))
    if token in _PLAIN:
        return _convert_argument(tokens, words=token.startswith((r"\text", r"\mbox")))
    if token in _DECORATIONS:
        argument = _convert_argument(tokens)
        return _lookup(f"{token}{{{argument}}}") if argument.isalnum() else f"{token[1:]}({argument})"
    if token in _LAYOUT:
        if following == "." and token in (r"\left", r"\right"):
            tokens.popleft()
        return ""
    if token in _FUNCTIONS:
        return token[1:].replace("bmod", "mod") + ("" if following in ("(", "^", "_", r"\left") else " ")
    if token.startswith(r"\begin{"):
        return _convert_environment(token[7:-1], tokens)
    text = _convert_symbol(token)
    while text.startswith("\\") and tokens and tokens[0] == "{":  # An unknown macro keeps its braces.
        text += f"{{{_convert_argument(tokens)}}}"
    return text + " " if text[:1] == "\\" and tokens and tokens[0][0] == "\\" else text


def _convert_argument(tokens: deque[str], words: bool = False) -> str:
    """Convert the next group or token. Among `words`, `_`, `^` and `&` stand for themselves."""
    while tokens and tokens[0].isspace():
        tokens.popleft()
    token = tokens.popleft() if tokens else ""
    if token in _FRACTIONS:
        return _convert_fraction(tokens, "", "")
    if token != "{":
        return _convert(token, tokens)
    if not words:
        return _convert_sequence(tokens, "}").strip()
    text = ""
    while tokens and (token := tokens.popleft()) != "}":
        text += token if token in "_^&" else _convert(token, tokens)
    return text


def _convert_fraction(tokens: deque[str], before: str, closer: str) -> str:
    top, bottom = _convert_argument(tokens), _convert_argument(tokens)
    fraction = f"{top if top.isalnum() else _factor(top)}/{_factor(bottom)}"
    following = next((t for t in tokens if not (t.isspace() or t in _LAYOUT)), closer)
    if following == closer or _convert_symbol(following)[:1] in _SEPARATORS + ")]}⌋⌉":
        if before in _SEPARATORS + "([{⌊⌈":
            return fraction
        if (before + top + bottom).isdecimal():
            return f" {fraction}"  # A mixed number.
    return f"({fraction})"


def _convert_script(mark: str, text: str, tokens: deque[str]) -> str:
    small = _SCRIPTS[mark]
    if text and all(character in small for character in text.replace(" ", "")):
        return "".join(small.get(character, "") for character in text)
    simple = text.isalnum() if mark == "_" else len(text) == 1
    return mark + text if not text or (simple and not _runs_on(tokens)) else f"{mark}({text})"


def _convert_environment(name: str, tokens: deque[str]) -> str:
    if name == "array":
        _convert_argument(tokens)  # The alignment of its columns.
    body = _convert_sequence(tokens, rf"\end{{{name}}}", grid=name in _BRACKETS or name == "array").strip(" ;")
    brackets = _BRACKETS.get(name, "")
    return brackets[:1] + body + brackets[1:]


def _runs_on(tokens: deque[str]) -> bool:
    """Tell whether what comes next would read as part of what came before."""
    return bool(tokens) and _convert_symbol(tokens[0])[:1].isalnum()


def _factor(text: str) -> str:
    return text if _FACTOR.fullmatch(text) else f"({text})"


def _convert_symbol(token: str) -> str:
    if token.isspace():
        return " "
    if token in _SYMBOLS:
        return _SYMBOLS[token]
    return _lookup(token) if token.startswith("\\") else token


@lru_cache(maxsize=1024)
def _lookup(latex: str) -> str:
    try:
        text: str = _converter().latex_to_text(latex, tolerant_parsing=False)
    except Exception:  # pylatexenc raises errors of many kinds for a macro without its arguments.
        return latex
    return text if text.strip() and "%s" not in text else latex


@cache
def _converter() -> Any:
    from pylatexenc.latex2text import LatexNodes2Text

    return LatexNodes2Text()
