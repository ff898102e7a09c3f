"""Checks the names that one part of the file gives to another.

These read the plain data and not the models, so that a fault elsewhere does not hide theirs.
"""

from collections.abc import Iterator
from typing import Any

from shared.config.document import Fault, KeyPath
from shared.config.errors import is_name
from shared.config.suggestions import suggest

_FILE_KEYS = {"files", "latest_folder", "path", "marker"}
_DATABASE_KEYS = {"table", "query", "procedure", "run"}


def reference_faults(data: dict[str, Any]) -> Iterator[Fault]:
    """Yield a fault for each clashing name, and each reference to a missing or unsuitable one."""
    yield from _clashing_names(data)
    connections = _mapping(data.get("connections"))
    pipelines, steps = _mapping(data.get("pipelines")), list(_steps(data))
    for at, step in steps:
        name = step if isinstance(step, str) else _mapping(step).get("pipeline")
        if isinstance(name, str) and name not in pipelines and is_name(name):
            yield Fault(at, f"no pipeline is called {name!r}; {suggest(name, pipelines)}")
        elif isinstance(name, str) and _mapping(_mapping(pipelines.get(name)).get("until")).get(
            "keep_watching"
        ):
            yield Fault(
                at, f"{name} keeps watching, so it would never be free for its step; remove one of the two"
            )
    owners = [*((("pipelines", name), each) for name, each in pipelines.items()), *steps]
    for at, user in (found for place, owner in owners for found in _connection_users(_mapping(owner), place)):
        if connections and (problem := _connection_problem(user, connections)):
            yield Fault((*at, "connection"), problem)
        elif data.get("connections") == {}:
            yield Fault((*at, "connection"), "no connection is defined; add it under connections")


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _clashing_names(data: dict[str, Any]) -> Iterator[Fault]:
    first: dict[str, str] = {}
    for section in ("pipelines", "sequences"):
        for name in _mapping(data.get(section)):
            if other := first.get(name.lower()):
                yield Fault(
                    (section, name), f"has the same name as {other}, ignoring case; rename one of the two"
                )
            first.setdefault(name.lower(), f"{section}.{name}")


def _items(value: Any, at: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    return (((*at, index), item) for index, item in enumerate(value if isinstance(value, list) else []))


def _steps(data: dict[str, Any]) -> Iterator[tuple[KeyPath, Any]]:
    for name, sequence in _mapping(data.get("sequences")).items():
        yield from _items(_mapping(sequence).get("pipelines"), ("sequences", name, "pipelines"))


def _connection_users(owner: dict[str, Any], at: KeyPath) -> Iterator[tuple[KeyPath, dict[str, Any]]]:
    """The parts of a pipeline or a step that use a connection. A column may be called connection too."""
    parts = [((*at, key), _mapping(owner.get(key))) for key in ("source", "sink", "sql", "finished_when")]
    home = _mapping(owner.get("source") or owner.get("sql")).get("connection")
    parts += _conditions(_mapping(owner.get("until")), (*at, "until"), home)
    return ((place, part) for place, part in parts if isinstance(part.get("connection"), str))


def _conditions(
    condition: dict[str, Any], at: KeyPath, home: Any
) -> Iterator[tuple[KeyPath, dict[str, Any]]]:
    if condition.keys() & {"marker", "query"}:
        yield at, {"connection": home} | condition
    for key in ("any", "all"):
        for place, inner in _items(condition.get(key), (*at, key)):
            yield from _conditions(_mapping(inner), place, home)


def _connection_problem(user: dict[str, Any], connections: dict[str, Any]) -> str | None:
    name = user["connection"]
    if name not in connections:
        if not is_name(name):
            return "expected the name of one of the connections"
        return f"no connection is called {name!r}; {suggest(name, connections)}"
    place = _mapping(connections[name])
    holds_files = "storage" in place or "folder" in place
    file_keys, database_keys = _FILE_KEYS & user.keys(), _DATABASE_KEYS & user.keys()
    if file_keys and not database_keys and "database" in place and not holds_files:
        return f"{name!r} is a database, but {min(file_keys)} needs a connection with storage or folder"
    if database_keys and not file_keys and "database" not in place and holds_files:
        return f"{name!r} holds files, but {min(database_keys)} needs a connection with database"
    return None
