"""Log lines that Application Insights can query and alerts can match.

The Python worker passes on only a record's text, so the fields are in the text: `run=ID pipeline=NAME`.
"""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from shared.redaction import redact

# A line with one of these has a JSON object after it.
RUN_ENDED = "LAKELOAD_RUN_ENDED"
PIPELINE_STALE = "LAKELOAD_PIPELINE_STALE"
POISON_MESSAGE = "LAKELOAD_POISON_MESSAGE"

# Application Insights cuts a line at 32,768 characters, and no alert could then read it.
_LONGEST_FIELD = 1000

log = logging.getLogger("lakeload")

_label: ContextVar[str] = ContextVar("run label", default="")


@contextmanager
def logging_for(run_id: str, name: str) -> Iterator[None]:
    """A thread that works for the run must be started in a copy of the context."""
    token = _label.set(f"run={run_id} pipeline={name} ")
    try:
        yield
    finally:
        _label.reset(token)


def log_marked(level: int, marker: str, **fields: object) -> None:
    safe = {
        name: redact(value)[:_LONGEST_FIELD] if isinstance(value, str) else value
        for name, value in fields.items()
    }
    log.log(level, "%s %s", marker, json.dumps(safe, default=str))


def label(record: logging.LogRecord) -> None:
    """Put the run before the record's text, and take any secret out of it and of its traceback."""
    try:
        text = record.getMessage()
    except TypeError, ValueError:  # logging never fails its caller
        text = str(record.msg)
    if record.exc_info and record.exc_info[0]:
        text += "\n" + logging.Formatter().formatException(record.exc_info)
    record.msg, record.args, record.exc_info = _label.get() + redact(text), (), None
