"""Puts another process's doings at one exact point of this one's."""

from contextlib import contextmanager
from unittest.mock import patch


@contextmanager
def before(owner, name, action):
    """`action` happens once, just before the first call of the function."""
    real, pending = getattr(owner, name), [action]

    def call(*arguments, **options):
        if pending:
            pending.pop()()
        return real(*arguments, **options)

    with patch.object(owner, name, call):
        yield
    assert not pending, f"{name} was never called"
