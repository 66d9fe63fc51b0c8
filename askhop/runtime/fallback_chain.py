"""A chain of fallbacks tries services in order, and passes over those that failed a short while ago."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

COOLDOWN_SECONDS = 60

Service = TypeVar("Service")


@dataclass
class Cooldown:
    """A Cooldown remembers, from call to call, why a service last failed and until when it is passed over."""

    clock: Callable[[], float] = time.monotonic
    until: float = -math.inf
    cause: Exception | None = None


class FallbackChain(Generic[Service]):
    """A FallbackChain is one call's way through some services. Iterate over it, and report each one that fails.

    A service that is cooling down counts as failed. With `last_resort`, it is tried after all, once all have failed.

    Example: `for name in (chain := FallbackChain(cooldowns)):` return its reply, or else `chain.fail(name, error)`.
    """

    def __init__(self, cooldowns: Mapping[Service, Cooldown], *, last_resort: bool = True) -> None:
        self.failures: dict[Service, Exception] = {}
        self.untried = list(cooldowns)
        self._cooldowns, self._last_resort = cooldowns, last_resort

    def __iter__(self) -> Iterator[Service]:
        for service, cooldown in self._cooldowns.items():
            if cooldown.cause and cooldown.clock() < cooldown.until:
                self.failures[service] = cooldown.cause
            else:
                self.untried.remove(service)
                yield service
        while self._last_resort and self.untried and self.all_failed:
            service = self.untried.pop(0)
            del self.failures[service]
            self._cooldowns[service].cause = None
            yield service

    @property
    def all_failed(self) -> bool:
        return len(self.failures) == len(self._cooldowns)

    def fail(self, service: Service, cause: Exception, seconds: float = COOLDOWN_SECONDS) -> None:
        """Note a failure, and have later calls pass over the service for `seconds`."""
        self.failures[service] = cause
        if seconds:
            cooldown = self._cooldowns[service]
            cooldown.until, cooldown.cause = cooldown.clock() + seconds, cause
