"""This module finds and reads skills: our own, and those in the operator's folders."""

import re
from dataclasses import dataclass
from pathlib import Path

from askhop.core.charsets import decode_settings
from askhop.core.translator import Failure
from askhop.settings import Settings, read_text

MAX_MEGABYTES = 20
MAX_FILES = 500

_BUNDLED = Path(__file__).with_name("bundled")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)(.*)", re.S)


@dataclass(frozen=True)
class Skill:
    """A Skill is a SKILL.md, and the other files in its folder."""

    name: str
    description: str
    instructions: str
    files: dict[str, Path]
    """The other files, by their paths in the sandbox."""

    def read_files(self) -> dict[str, bytes]:
        return {name: path.read_bytes() for name, path in self.files.items()}


def load_skills(settings: Settings, *, with_bundled: bool) -> list[Skill]:
    """Read every skill. A later one replaces an earlier one of its name. Our own are of no use without a sandbox."""
    skills: dict[str, Skill] = {}
    for folder in [*([_BUNDLED] if with_bundled else []), *map(settings.path, settings.extend.skills)]:
        files = list(folder.glob("SKILL.md")) or sorted(folder.glob("*/SKILL.md"))
        if not files:
            raise Failure("no_skills", folder=folder)
        skills |= {skill.name: skill for skill in map(_read_skill, files)}
    return list(skills.values())


def _read_skill(file: Path) -> Skill:
    import yaml

    parts = _FRONT_MATTER.fullmatch(read_text(file, decode_settings))
    try:
        fields = yaml.load(parts[1], yaml.BaseLoader) if parts else None  # This loader gives every value as text.
    except yaml.YAMLError as error:
        raise Failure("skill_yaml", file=file, cause=" ".join(str(error).split())) from None
    match fields:
        case {"name": str(name), "description": str(description)} if parts and re.fullmatch(r"[\w-]{1,64}", name):
            return Skill(name, " ".join(description.split()), parts[2].strip(), _list_files(name, file))
    raise Failure("skill_fields", file=file)


def _list_files(name: str, skill_file: Path) -> dict[str, Path]:
    """List a skill's other files, but no hidden ones, such as .git or .env."""
    files = {}
    for path in sorted(skill_file.parent.rglob("*")):
        inner = path.relative_to(skill_file.parent)
        if path.is_file() and path != skill_file and not any(part.startswith(".") for part in inner.parts):
            files[f"skills/{name}/{inner.as_posix()}"] = path
    if len(files) > MAX_FILES or sum(path.stat().st_size for path in files.values()) > MAX_MEGABYTES * 2**20:
        raise Failure("skill_large", folder=skill_file.parent, files=MAX_FILES, megabytes=MAX_MEGABYTES)
    return files
