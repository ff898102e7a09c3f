from datetime import datetime

import pytest

from shared.sinks.table import periods


@pytest.fixture
def set_time(monkeypatch):
    """Sets the time for partitions and `retain` alone."""

    def set_time(text):
        now = datetime.fromisoformat(text)
        monkeypatch.setattr(periods, "utc_now", lambda: now)

    set_time("2026-06-15T12:00Z")
    return set_time
