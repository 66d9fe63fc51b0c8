"""Shows the parts of one reply as steps while it is still arriving."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from askhop.core.context import Context
from askhop.core.records import Step


@dataclass
class LiveSteps:
    ctx: Context
    _shown: list[Step] = field(default_factory=list)

    def show(self, steps: Iterable[Step]) -> None:
        """Take all the steps so far, and emit those that are new or have changed."""
        for place, step in enumerate(steps):
            if place == len(self._shown):
                self._shown.append(replace(step, number=self.ctx.emit(step).number))
            elif (step := replace(step, number=self._shown[place].number)) != self._shown[place]:
                self._shown[place] = step
                self.ctx.emit(step)
