"""This script runs a model's code inside the sandbox, much as a notebook runs a cell.

The code is on standard input. Libraries are set up only as the code imports them, so that a sum starts at once.
"""

# ruff: noqa: PTH109, PTH111, PTH119, PTH123, PTH207 (pathlib is slow to import.)

import ast
import json
import os
import site
import sys
import types
import warnings
import zlib
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader

FILE_NAME = "<code>"
# Matplotlib keeps each fallback font open, so it gets only the scripts that many people write.
SCRIPTS = (
    "Devanagari Bengali Gurmukhi Gujarati Oriya Tamil Telugu Kannada Malayalam Sinhala Thai Khmer Myanmar Ethiopic"
)


def locate_table(name: str) -> str:
    """Return the path of a table's file, from the home folder."""
    return f"tables/{zlib.crc32(name.lower().encode())}.json"


def load_table(name: str) -> object:
    """Return one of the tables that `sql` has, as a DataFrame with the same types."""
    import pandas as pd  # type: ignore[import-untyped]

    try:
        with open(os.path.expanduser(f"~/{locate_table(name)}")) as file:
            table = json.load(file)
    except FileNotFoundError:
        raise LookupError(f"There is no table {name!r}. Write its name out in the code, as sql spells it.") from None
    columns = {}
    for (column, kind), text in zip(table["columns"], table["cells"], strict=True):
        cells = pd.Series([cell or None for cell in text.split("\t")[: table["rows"]]], dtype="str")
        if kind.startswith(("DECIMAL", "BIGINT", "DOUBLE")):
            cells = pd.to_numeric(cells)
        elif kind in ("DATE", "TIMESTAMP"):
            cells = pd.to_datetime(cells, format="ISO8601")
        elif kind == "INTERVAL":
            cells = pd.to_timedelta(cells)
        elif kind == "BOOLEAN":
            cells = cells == "True"
        columns[column] = cells
    return pd.DataFrame(columns)


def _set_up_fonts(font_manager: types.ModuleType, source: str) -> None:
    import glob
    import logging

    from noto_cjk_sans_jp_regular import FONT_PATH

    # It was set so that matplotlib does not list all the machine's fonts in each run, but would hide these too.
    del os.environ["MPL_IGNORE_SYSTEM_FONTS"]
    installed = {os.path.basename(path): path for path in glob.glob("/usr/share/fonts/**/NotoSans*", recursive=True)}
    others = filter(None, (installed.get(f"NotoSans{script}-Regular.ttf") for script in SCRIPTS.split()))
    families = ["DejaVu Sans"]
    for path in (FONT_PATH, *others):
        font_manager.fontManager.addfont(path)
        families.append(font_manager.get_font(path).family_name)
    # The one CJK font draws a character in the form of the language that it is told.
    language = "ja" if any("\u3040" <= character <= "\u30ff" for character in source) else "zh-Hans"
    font_manager.mpl.rcParams.update({"font.family": families, "text.language": language, "savefig.dpi": 150})
    logging.getLogger(font_manager.__name__).setLevel(logging.ERROR)  # It would note each font that has no bold.


class _SetUp(SourceFileLoader):
    """_SetUp loads a library, and then gives it the settings that suit the sandbox."""

    source = ""

    @classmethod
    def find_spec(cls, name: str, path: list[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in ("pandas", "matplotlib.font_manager", "mimetypes") else None
        if spec and spec.origin:
            spec.loader = cls(name, spec.origin)
        return spec

    def exec_module(self, module: types.ModuleType) -> None:
        super().exec_module(module)
        if self.name == "pandas":
            module.set_option("display.max_columns", 100, "display.width", 200, "display.max_colwidth", 200)
        elif self.name == "mimetypes":
            module.knownfiles.clear()  # Under Landlock it would see /etc/mime.types, and fail to read it.
        else:
            _set_up_fonts(module, self.source)


def _run(source: str) -> None:
    """Run the code as the main module, and print the value of its last expression."""
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(main)["load_table"] = load_table
    tree, last = ast.parse(source, FILE_NAME), None
    if tree.body and isinstance(statement := tree.body[-1], ast.Expr):
        last = compile(ast.Expression(statement.value), FILE_NAME, "eval")
        tree.body.pop()
    exec(compile(tree, FILE_NAME, "exec"), vars(main))
    if last and (value := eval(last, vars(main))) is not None:
        print(value)


def _print_error(error: BaseException, source: str) -> None:
    """Print an error with the lines of the code that led to it. The libraries' frames would only cost tokens."""
    import traceback

    lines = source.split("\n")
    numbers = [
        number for frame, number in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == FILE_NAME
    ]
    for number in numbers[-5:]:
        print(f"Line {number}: {''.join(lines[number - 1 : number]).strip()[:200]}", file=sys.__stderr__)
    # Typst's errors say where in the markup they are only in this attribute.
    print(getattr(error, "diagnostic", "") or "".join(traceback.format_exception_only(error)), file=sys.__stderr__)


def _main() -> None:
    source = _SetUp.source = sys.stdin.read()
    sys.argv = [FILE_NAME]
    sys.path.append(os.getcwd())
    sys.meta_path.insert(0, _SetUp)  # type: ignore[arg-type]
    site.setquit()
    warnings.simplefilter("ignore", DeprecationWarning)  # The code runs once.
    try:
        _run(source)
    except Exception as error:
        _print_error(error, source)
        sys.exit(12 if isinstance(error, MemoryError) else 1)  # The first is ENOMEM.


if __name__ == "__main__":
    _main()
