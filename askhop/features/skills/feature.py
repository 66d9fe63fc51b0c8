"""The `skill` tool lists the skills in its description, and gives the instructions of the one that is asked for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from askhop.core.records import Observation, Step
from askhop.core.strings import clip
from askhop.core.tool import Tool, ToolError
from askhop.engine.feature import Feature
from askhop.engine.turn_context import TurnContext
from askhop.features.skills.skill_files import Skill

DESCRIPTION = "Gives the instructions for a kind of work. Load the skill that fits before you start, and follow it."
IN_SANDBOX = (
    "The python tool's folder has this skill's files at the paths below. There is no shell: read one with open(), "
    "and run a script with runpy.run_path(path, run_name='__main__') after setting sys.argv."
)
NO_SANDBOX = "This machine has no sandbox, so these files of the skill cannot be opened or run. Say so if it matters."


@dataclass(frozen=True)
class Skills(Feature):
    """Skills is the feature that gives the `skill` tool to a capable model."""

    skills: Sequence[Skill]
    has_sandbox: bool

    def list_tools(self, ctx: TurnContext, earlier: Mapping[str, Tool]) -> Iterable[Tool]:
        if self.skills and ctx.profile.sizes.writes_programs:
            yield Tool(
                "skill",
                "\n".join([DESCRIPTION, *(f"- {skill.name}: {skill.description}" for skill in self.skills)]),
                self._load,
                read_only=True,
                local=True,
                outside_text=False,
                output="status",
                step=lambda call: Step("skill", call["name"]),
            )

    async def _load(self, name: str) -> Observation:
        skill = next((skill for skill in self.skills if skill.name == name.strip()), None)
        if not skill:
            raise ToolError(f"There is no such skill. Choose from: {', '.join(skill.name for skill in self.skills)}.")
        text = skill.instructions
        if skill.files:
            text += f"\n\n{IN_SANDBOX if self.has_sandbox else NO_SANDBOX}\n{clip(', '.join(skill.files), 3000)}"
        return Observation(text, note=text)
