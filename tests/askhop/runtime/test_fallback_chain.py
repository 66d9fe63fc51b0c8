import pytest

from askhop.runtime.fallback_chain import COOLDOWN_SECONDS, Cooldown, FallbackChain


class Services:
    def __init__(self):
        self.now = 0
        self.cooldowns = {name: Cooldown(lambda: self.now) for name in "abc"}

    def ask(self, *, down="", empty="", seconds=COOLDOWN_SECONDS, last_resort=True):
        """Return the names of the services that one call asks, in order."""
        asked, self.chain = "", FallbackChain(self.cooldowns, last_resort=last_resort)
        for name in self.chain:
            asked += name
            if name in down:
                self.chain.fail(name, OSError(name), seconds)
            elif name not in empty:
                break
        return asked


@pytest.fixture
def services():
    return Services()


def test_a_service_that_failed_is_passed_over_with_its_cause_until_it_has_cooled_down(services):
    assert [services.ask(down="a"), services.ask()] == ["ab", "b"]
    assert str(services.chain.failures["a"]) == "a"
    services.now += COOLDOWN_SECONDS
    assert services.ask() == "a"


def test_a_failure_with_no_cooldown_holds_for_one_call(services):
    assert [services.ask(down="a", seconds=0), services.ask()] == ["ab", "a"]


def test_a_cooling_service_is_asked_only_when_all_others_fail_and_is_then_trusted_again(services):
    services.ask(down="a")
    assert [services.ask(empty="bc"), services.ask(down="bc"), services.ask()] == ["bc", "bca", "a"]


def test_without_a_last_resort_a_cooling_service_is_never_asked(services):
    assert [services.ask(down="abc"), services.ask(last_resort=False)] == ["abc", ""]
    assert services.chain.all_failed
