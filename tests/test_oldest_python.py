"""askhop runs on Python 3.11.2, which Debian 12 and Raspberry Pi OS ship, whichever Python runs these tests."""

import importlib
import pkgutil
import re
from importlib.metadata import distributions
from pathlib import Path

from packaging.specifiers import SpecifierSet

ROOT = Path(__file__).parent.parent


def test_every_pinned_package_installs_there():
    pins = (ROOT / "constraints.txt").read_text().lower().split()
    pinned = [one for one in distributions() if f"{one.name}=={one.version}".lower() in pins]
    assert len(pinned) > 50
    assert [one.name for one in pinned if "3.11.2" not in SpecifierSet(one.metadata.get("Requires-Python", ""))] == []


def test_no_pattern_repeats_a_group_possessively():
    """Before 3.11.5, `re` matches `(?:ab)*+` wrongly. The atomic group `(?>(?:ab)*)` means the same, and works."""
    names = [
        module.name
        for package in ("askhop", "bot", "memory", "strategies")
        for module in pkgutil.walk_packages([ROOT / package], f"{package}.")
        if ".migrations." not in module.name
    ]
    values = [value for name in names for value in vars(importlib.import_module(name)).values()]
    patterns = [value.pattern for value in values if isinstance(value, re.Pattern) and isinstance(value.pattern, str)]
    assert len(patterns) > 20
    assert [pattern for pattern in patterns if re.search(r"(?<!\\)\)(?:[*+?]|\{[\d,]+\})\+", pattern)] == []
