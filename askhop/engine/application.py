"""The App is what a channel holds: the services, the features, and the strategies that those give."""

from dataclasses import dataclass, field
from typing import TypeVar

from askhop.core.context import Strategy
from askhop.core.translator import Failure
from askhop.engine.feature import Feature
from askhop.engine.services import Services

F = TypeVar("F", bound=Feature)


@dataclass
class App(Services):
    """An App is one running askhop. `askhop.app.open_app` makes it."""

    features: list[Feature] = field(default_factory=list)

    def get_feature(self, kind: type[F]) -> F:
        return next(feature for feature in self.features if isinstance(feature, kind))

    @property
    def all_strategies(self) -> dict[str, Strategy]:
        return {strategy.name: strategy for feature in self.features for strategy in feature.strategies}

    @property
    def strategies(self) -> dict[str, Strategy]:
        """The strategies that people can choose, by name."""
        return {name: strategy for name, strategy in self.all_strategies.items() if strategy.listed}

    @property
    def titles(self) -> dict[str, str]:
        return {name: strategy.title for name, strategy in self.all_strategies.items()}

    @property
    def possible_defaults(self) -> list[str]:
        """The names of the strategies that may answer a person's plain messages."""
        return [name for name, strategy in self.strategies.items() if strategy.can_be_default]

    def default_strategy(self, choice: str = "") -> Strategy:
        """Return the strategy for plain messages: a person's choice while it is allowed, or else the operator's."""
        return self.strategy(choice if choice in self.possible_defaults else self.settings.chat.strategy)

    def stored_strategy(self, name: str) -> Strategy:
        """Return the strategy that a stored turn names, or the default if the operator has removed it since."""
        return self.all_strategies.get(name) or self.default_strategy()

    def strategy(self, name: str) -> Strategy:
        """Return the strategy that a person has named, or raise a Failure that lists the known ones."""
        if found := self.find_strategy(name):
            return found
        raise Failure("unknown_strategy", name=name, known=", ".join(self.strategies))

    def find_strategy(self, name: str) -> Strategy | None:
        """Find a strategy whatever the case, hyphens and underscores of its name: "Self-Ask" is selfask."""
        return next((s for s in self.strategies.values() if _normalize(s.name) == _normalize(name)), None)


def _normalize(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")
