"""These tests check that valid JSON is read whole, and that only broken JSON is repaired."""

import json

from askhop.core.loose_json import MAX_LENGTH, parse_json


def test_valid_json_is_read_whole_however_long_it_is():
    value = {"text": "tea " * MAX_LENGTH, "last": [1, None]}
    assert parse_json(f"Here:\n```json\n{json.dumps(value)}\n```\nDone {{really}}.") == value


def test_loose_json_is_repaired_and_latex_keeps_its_backslash():
    assert parse_json(r"{'a': 1, b: [2,") == {"a": 1, "b": [2]}
    assert parse_json(r'{"a": "\frac{1}{2} \times 4"}') == {"a": r"\frac{1}{2} \times 4"}
