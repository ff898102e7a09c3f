"""Whether what a pipeline waits for has come about."""

import json
from datetime import datetime
from decimal import Decimal
from typing import Any

from shared.common.errors import LakeloadError, TransientError
from shared.config.date_formats import fill_dates
from shared.config.pipelines import Pipeline
from shared.config.project import AnyPipeline
from shared.config.settings import resolve_settings
from shared.config.timezones import zone
from shared.config.until import Condition, Endpoint
from shared.control.clock import utc_now
from shared.engine.drivers import driver_for_run, with_retries
from shared.engine.units import RunContext
from shared.engine.workspace import Workspace
lazy from shared.common.http_client import call

_WORDS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


def holds(workspace: Workspace, name: str, condition: Condition, began: datetime) -> bool:
    """Test a condition. Raises TransientError if a passing fault leaves the answer open."""
    pipeline = workspace.runnable(name)
    if parts := condition.any or condition.all:
        decisive, fault = condition.any is not None, None
        for part in parts:
            try:
                if holds(workspace, name, part, began) is decisive:
                    return decisive
            except TransientError as error:
                fault = error
        if fault:
            raise fault
        return not decisive
    if condition.http:
        return _has_reached(workspace, condition.http)
    connection = condition.connection or pipeline.home
    try:
        if condition.marker:
            path = fill_dates(condition.marker, zone(pipeline.timezone), run_time=began)
            return workspace.lake(connection).stat(path.lstrip("/")) is not None
        if condition.query:
            return says_yes(workspace, connection, condition.query)
        look = RunContext("poll", utc_now(), dry_run=True)
        return bool(
            with_retries(workspace, lambda: driver_for_run(workspace, name, look).plan(look), patience=0)
        )
    finally:
        # A wait holds no connection. Those of other pipelines in this process are left open.
        for each in connections_of(pipeline, condition):
            if workspace.config.connections[each].database:
                workspace.database(each).close()


def connections_of(pipeline: AnyPipeline, leaf: Condition) -> set[str]:
    """Return the connections that a test of this condition uses."""
    if isinstance(pipeline, Pipeline) and (leaf.new_rows or leaf.new_files):
        return {pipeline.source.connection, pipeline.sink.connection}
    return set() if leaf.http else {leaf.connection or pipeline.home}


def says_yes(workspace: Workspace, connection: str, query: str) -> bool:
    """Tell whether a query's first value is true. No row, and null, mean no."""
    with workspace.database(connection).transaction(read_only=True) as session, session.cursor(query) as rows:
        first = rows.fetchone() if rows.description else None
    match first[0] if first else None:
        case bytes() as bits:
            return any(bits)
        case None | int() | float() | Decimal() as value:
            return bool(value)
        case str(word) if word.strip().lower() in _WORDS:
            return _WORDS[word.strip().lower()]
        case other:
            raise LakeloadError(
                f"The query gave {str(other)[:40]!r}, which is neither true nor false; "
                "make the comparison in it, as in SELECT COUNT(*) FROM jobs WHERE state = 'done'"
            )


def _has_reached(workspace: Workspace, endpoint: Endpoint) -> bool:
    headers = {name: resolve_settings(text, workspace.settings) for name, text in endpoint.headers.items()}
    answer = call(
        resolve_settings(endpoint.url, workspace.settings), {"Accept": "application/json"} | headers
    )
    try:
        value: Any = json.loads(answer)
        for key in endpoint.field.split("."):
            value = value[int(key)] if isinstance(value, list) else value[key]
    except ValueError, LookupError, TypeError, RecursionError:
        # As from a proxy's error page, or a job that has not begun. A timeout will show this reason.
        raise TransientError(f"the answer is not JSON with a field {endpoint.field}") from None
    if isinstance(value, float) and value.is_integer() and str(int(value)) in endpoint.equals:
        return True
    return (value if isinstance(value, str) else json.dumps(value)) in endpoint.equals
