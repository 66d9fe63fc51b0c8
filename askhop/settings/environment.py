"""This module gives access to the environment variables, which hold the secrets."""

import os
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager
from contextvars import ContextVar

_environment: ContextVar[MutableMapping[str, str]] = ContextVar("environment", default=os.environ)


def get_environment() -> MutableMapping[str, str]:
    """Return the variables, with those of .env. Use it in place of `os.environ`, which may be a host program's."""
    return _environment.get()


@contextmanager
def private_environment() -> Iterator[None]:
    """Make askhop read and write a copy of `os.environ`, within the block and the tasks that it starts."""
    token = _environment.set(dict(os.environ))
    try:
        yield
    finally:
        _environment.reset(token)


def secret(name: str) -> str:
    return get_environment().get(name, "").strip()
