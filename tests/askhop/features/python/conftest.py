import pytest

from askhop.features.python.sandbox import choose_backend


@pytest.fixture
def sandbox():
    return choose_backend() or pytest.skip("This machine has no sandbox.")
