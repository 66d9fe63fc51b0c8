"""The languages keep in step with English, and English with the code."""

import ast
import re
from datetime import datetime
from pathlib import Path
from string import Formatter
from typing import get_args

import pytest

from askhop.app import open_app
from askhop.core.records import Cause, StepStatus
from askhop.core.translator import Failure, Translator, languages, strings
from askhop.settings import DisplayMode, ProviderName
from bot.telegram.features import COMMANDS

ROOT = Path(__file__).parents[3]
ENGLISH = strings("en")
TRANSLATIONS = [language for language in languages() if language != "en"]
OPERATOR_SECTIONS = ("eval", "doctor", "advice")


def name_of(key):
    """The key without its plural form."""
    return ".".join(key.split(".")[:2])


def placeholders(text):
    return {(name, spec) for _, name, spec, _ in Formatter().parse(text) if name is not None}


def literals(node):
    """The strings that an expression can plainly be: "a", or "a" if … else "b"."""
    if isinstance(node, ast.IfExp):
        return literals(node.body) + literals(node.orelse)
    return [node.value] if isinstance(node, ast.Constant) and isinstance(node.value, str) else []


@pytest.fixture
async def strategies(world):
    """The names of the strategies that people can choose, from every feature."""
    async with open_app(world.prepare()) as app:
        return list(app.strategies)


@pytest.fixture(scope="module")
def calls():
    """Each call whose first argument is literal: the name called, that argument, and the call."""
    files = [file for package in ("askhop", "bot", "memory", "strategies") for file in (ROOT / package).rglob("*.py")]
    return [
        (ast.unparse(node.func).partition("(")[0].rpartition(".")[2], first, node)
        for file in files
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.Call) and node.args
        for first in literals(node.args[0])
    ]


@pytest.fixture(scope="module")
def uses(calls):
    prefixes = {"say": "", "translate": "", "Translator": "", "Failure": "error.", "DailyLimit": "error."}
    # Translator("en") makes a translator, and Translator()("a.key") uses one.
    found = [
        (prefixes[name] + first, call)
        for name, first, call in calls
        if name in prefixes and ast.unparse(call.func) != "Translator"
    ]
    assert {"chat.new", "error.no_token", "setting.url"} <= {key for key, _ in found}
    return found


@pytest.mark.parametrize("language", TRANSLATIONS)
def test_a_language_has_every_key_but_the_operators_and_no_others_but_titles(language, strategies):
    own, english = ({name_of(key) for key, text in texts.items() if text} for texts in (strings(language), ENGLISH))
    assert {key for key in english - own if key.partition(".")[0] not in OPERATOR_SECTIONS} == set()
    assert own - english - {f"title.{name}" for name in strategies} == set()


@pytest.mark.parametrize("language", TRANSLATIONS)
def test_a_translation_has_the_placeholders_of_the_english(language):
    texts = strings(language)
    assert [key for key in texts if placeholders(texts[key]) != placeholders(ENGLISH.get(name_of(key), ""))] == []


@pytest.mark.parametrize("language", languages())
def test_a_plural_has_each_form_that_whole_numbers_need(language):
    texts, locale = strings(language), Translator(language).locale
    needed = {locale.plural_form(number) for number in range(200)} | {"other"}
    for name in {name_of(key) for key in texts if key != name_of(key)} - {"language.ordinal"}:
        assert {key.removeprefix(name)[1:] or "other" for key in texts if name_of(key) == name} == needed, name


def test_every_key_in_the_source_exists(uses):
    assert {key for key, _ in uses} - set(ENGLISH) == set()


def test_the_source_fills_every_placeholder(uses):
    for key, call in uses:
        given = {keyword.arg for keyword in call.keywords}
        if None not in given:  # None stands for **values.
            assert {name for name, _ in placeholders(ENGLISH.get(key, ""))} <= given, ast.unparse(call)


def test_every_kind_of_step_has_a_label(calls):
    kinds = {first for name, first, _ in calls if name in ("Step", "add_step")}
    assert {"follow_up", "revision", "heard"} <= kinds
    # ReWOO passes its two in a variable.
    assert {f"step.{kind}" for kind in (*kinds, "plan", "new_plan")} - set(ENGLISH) == set()


@pytest.mark.parametrize(
    ("section", "names"),
    [
        ("cause", set(get_args(Cause)) - {""}),
        ("command", COMMANDS),
        ("display", get_args(DisplayMode)),
        ("status", set(get_args(StepStatus)) - {"running", "done"}),
    ],
)
def test_a_section_has_exactly_the_names_in_the_code(section, names):
    assert {key for key in ENGLISH if key.startswith(f"{section}.")} == {f"{section}.{name}" for name in names}


def test_exactly_the_listed_strategies_have_a_description(strategies):
    assert {key for key in ENGLISH if key.startswith("strategy.")} == {f"strategy.{name}" for name in strategies}


def test_the_doctor_has_advice_for_every_search_provider():
    assert {f"advice.{provider}" for provider in get_args(ProviderName)} <= set(ENGLISH)


@pytest.mark.parametrize(
    ("code", "language"), [("zh-hans", "zh"), ("pt-br", "pt"), ("de_AT.UTF-8@euro", "de"), ("fi", "en"), ("C", "en")]
)
def test_a_telegram_code_or_a_locale_picks_the_language(code, language, monkeypatch):
    assert Translator(code)("chat.new") == strings(language)["chat.new"]
    monkeypatch.setenv("LC_ALL", code)
    assert str(Failure("no_speech")) == strings(language)["error.no_speech"]


@pytest.mark.parametrize(
    ("code", "count", "words"),
    [
        ("en", 1, "1 step"),
        ("en", 21, "21 steps"),
        ("ru", 21, "21 шаг"),
        ("ru", 3, "3 шага"),
        ("ru", 11, "11 шагов"),
        ("fr", 0, "0 étape"),
        ("fi", 1, "1 step"),
    ],
)
def test_a_count_picks_its_plural_form(code, count, words):
    assert Translator(code)("answer.steps", count=count) == words


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("en", "12,341 tokens, $0.5000"),
        ("de", "12.341 Tokens, 0,5000 $"),
        ("ru", "12\xa0341 токен, 0,5000 $"),
        ("es", "12.341 tokens, 0,5000 US$"),
        ("es-mx", "12,341 tokens, 0.5000 US$"),
        ("es-nowhere", "12.341 tokens, 0,5000 US$"),
        ("fi-fi", "12,341 tokens, $0.5000"),
    ],
)
def test_numbers_have_the_marks_of_the_language_and_region(code, words):
    assert Translator(code)("usage.priced", tokens=12341, cost=0.5) == words


@pytest.mark.parametrize(
    ("code", "words"),
    [("en", "2 March 2027, 17:05"), ("de", "2. März 2027, 17:05"), ("pt-br", "2 de março de 2027, 17:05")],
)
def test_a_time_is_written_as_the_language_does(code, words):
    assert Translator(code).format_time(datetime.fromisoformat("2027-03-02T17:05+09:00"), "long") == words


def test_a_missing_string_is_english_with_english_numbers():
    assert "doctor.model" not in strings("de")
    assert Translator("de")("doctor.model", name="X", tokens=8000).endswith("up to 8,000 tokens of context.")


@pytest.mark.parametrize("language", languages())
def test_every_string_can_be_filled_in(language):
    translate = Translator(language)
    for key in {name_of(key) for key in ENGLISH}:
        assert "{" not in translate(key, **{name: 2 for name, _ in placeholders(ENGLISH[key])}), key


@pytest.mark.parametrize("language", languages())
def test_commands_in_a_translation_are_those_of_the_english(language):
    for key, text in strings(language).items():
        named = [set(re.findall(r"(?<![\w/.:])/[a-z]+", one)) for one in (text, ENGLISH.get(name_of(key), ""))]
        assert named[0] == named[1], key
