import pytest

from askhop.models import call
from askhop.runtime.backoff import backoff_delays


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    """Shorten our own waits between attempts. A delay that a server names is still kept."""
    monkeypatch.setattr(call, "backoff_delays", lambda longest: backoff_delays(0.05, longest))
