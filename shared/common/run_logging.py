"""Log lines that Application Insights can query and alerts can match.

The Python worker passes on only a record's text, so the fields are in the text: `run=ID pipeline=NAME`.
"""

import json
import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from shared.common.redaction import ErrorText, redact, summarize_error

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
    """Label the block's log lines with a run. Start the run's threads in a copy of the context."""
    token = _label.set(f"run={run_id} pipeline={name} ")
    try:
        yield
    finally:
        _label.reset(token)


def log_marked(level: int, marker: str, **fields: object) -> None:
    """Log a marker that alerts match, then the fields as JSON without secrets or row values."""
    safe = {
        name: redact(_without_values(value))[:_LONGEST_FIELD] if isinstance(value, str) else value
        for name, value in fields.items()
    }
    log.log(level, "%s %s", marker, json.dumps(safe, default=str))


def label(record: logging.LogRecord) -> None:
    """Put the run before the record's text, and take any secret out of it."""
    _summarize_errors(record)
    record.msg, record.args = _label.get() + redact(_text(record)), ()


def _text(record: logging.LogRecord) -> str:
    try:
        return record.getMessage()
    except TypeError, ValueError:  # logging never fails its caller
        return str(record.msg)


def _without_values(value: Any) -> Any:
    if isinstance(value, BaseException):
        return redact(summarize_error(value))
    return value.summary if isinstance(value, ErrorText) else value


def _summarize_errors(record: logging.LogRecord) -> bool:
    """Each error in a line gives way to its summary, and a traceback keeps only its frames."""
    if isinstance(record.args, tuple):
        record.args = tuple(map(_without_values, record.args))
    if record.exc_info and (error := record.exc_info[1]):
        frames = "".join(traceback.format_tb(error.__traceback__))
        text = f"{_text(record)}\nTraceback (most recent call last):\n{frames}{_without_values(error)}"
        record.msg, record.args, record.exc_info = text, (), None
    return True


log.addFilter(_summarize_errors)
