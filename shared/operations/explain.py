"""Why a file was, or was not, loaded."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from difflib import SequenceMatcher
from enum import StrEnum

from shared.common.errors import LakeloadError
from shared.common.redaction import describe_error
from shared.control.pauses import Pauses
from shared.engine.workspace import Workspace
from shared.operations.arguments import lake_path, ledger_of, reads_files
from shared.sources.files.discovery import discover
from shared.sources.files.entries import LOADS, Entry, Event, Status, was_read
from shared.sources.files.ledger import FileLedger
from shared.storage.base import LakeFile


class Verdict(StrEnum):
    """Names what became of a file."""

    LOADED = "loaded"
    WAITING = "waiting"
    SET_ASIDE = "set_aside"
    SKIPPED = "skipped"
    ABSENT = "absent"
    UNMATCHED = "unmatched"
    UNKNOWN = "unknown"  # the lake or the ledger could not be reached


@dataclass(frozen=True)
class Explanation:
    """Tells what became of one file in one pipeline, and why."""

    pipeline: str | None  # for a path that none matches, the nearest
    path: str
    verdict: Verdict
    reason: str | None = None
    # These four are of the last load, which may be of an earlier version.
    loaded_at: datetime | None = None
    run: str | None = None
    rows: int | None = None
    output: str | None = None  # the file that a lake sink wrote
    history: list[Event] = field(default_factory=list)  # newest first


def explain(workspace: Workspace, path: str) -> list[Explanation]:
    """Explain a path for each pipeline that matches it or, if none does, for the nearest."""
    names = [name for name in workspace.config.loads if reads_files(workspace, name)]
    paths = {name: lake_path(workspace, name, path) for name in names}
    refusals = {name: discover(workspace, name).why_not(paths[name]) for name in names}
    if matching := [name for name in names if refusals[name] is None]:
        return [_of_pipeline(workspace, name, paths[name]) for name in matching]
    if not names:
        return [Explanation(None, path, Verdict.UNMATCHED, "no pipeline loads files")]

    def nearness(name: str) -> tuple[bool, float]:
        fits = not (refusals[name] or "").startswith(("it does not match", "it is not in"))
        return fits, SequenceMatcher(None, paths[name], _pattern(workspace, name)).ratio()

    name = max(names, key=nearness)
    reason = f"the nearest pattern is {_pattern(workspace, name)!r}, of {name}, but {refusals[name]}"
    return [Explanation(name, paths[name], Verdict.UNMATCHED, reason)]


def _pattern(workspace: Workspace, name: str) -> str:
    source = discover(workspace, name).source
    folder = "" if source.latest_folder is None else f"{source.latest_folder.rstrip('/')}/DATE/"
    return folder + source.files


def _of_pipeline(workspace: Workspace, name: str, path: str) -> Explanation:
    try:
        ledger = ledger_of(workspace, name)
        if refusal := ledger.discovery.why_not(path):
            return Explanation(name, path, Verdict.UNMATCHED, refusal)
        entry, file = ledger.entries([path]).get(path), ledger.discovery.lake.stat(path)
        verdict, reason = _verdict(ledger, path, file, entry)
        if verdict is Verdict.WAITING:
            reason = f"{reason}; {_next_chance(workspace, name)}"
        return _with_past(ledger, Explanation(name, path, verdict, reason), entry)
    except LakeloadError as error:
        return Explanation(name, path, Verdict.UNKNOWN, describe_error(error))


def _verdict(
    ledger: FileLedger, path: str, file: LakeFile | None, entry: Entry | None
) -> tuple[Verdict, str | None]:
    discovery = ledger.discovery
    if file is None:
        if was_read(entry):
            return Verdict.LOADED, "it is no longer in the source"
        past = f" ({entry.reason})" if entry and entry.status is Status.GONE else ""
        return Verdict.ABSENT, f"{discovery.lake.identity} has no such file{past}"
    if entry and entry.etag == file.etag:
        if entry.status in (Status.SET_ASIDE, Status.HELD):
            return Verdict.SET_ASIDE, entry.reason
        if entry.status in (Status.LOADED, Status.SKIPPED):
            return Verdict(entry.status), entry.reason
    if not discovery.current([path]):
        return Verdict.SKIPPED, "it is not in the latest folder"
    if entry and entry.status is Status.AGAIN:
        return Verdict.WAITING, entry.reason or "it is to be merged again"
    if entry and entry.status is not Status.GONE:
        return Verdict.WAITING, "it was written again after a run last saw it"
    if (start := discovery.start_from) and file.modified < start and not ledger.has_begun():
        return Verdict.SKIPPED, f"it is older than start_from, {start.isoformat()}"
    if discovery.pipeline.sink.traits.replaces:
        return Verdict.WAITING, "no snapshot has it yet, and one file that is set aside holds back the rest"
    return Verdict.WAITING, "no run has taken it yet"


def _next_chance(workspace: Workspace, name: str) -> str:
    if Pauses(workspace.store).is_paused(name):
        return f"{name} is paused, until `lakeload resume {name}`"
    last = workspace.runs.last(name)
    if last and not last.status.is_final:
        return f"run {last.id} is under way"
    if last and last.error:
        return f"the last run failed: {last.error}"
    return f"the next run does, or `lakeload run {name}`"


def _with_past(ledger: FileLedger, found: Explanation, entry: Entry | None) -> Explanation:
    found = replace(found, history=ledger.history(entry.path) if entry else [])
    if not entry or not (content := was_read(entry)):
        return found
    found = replace(found, rows=content.row_count)
    if load := next((event for event in found.history if event.action in LOADS), None):
        return replace(found, loaded_at=load.at, run=load.run)
    found = replace(found, output=ledger.output_of(content))
    if entry.status is not Status.LOADED or not entry.recorded_at:
        return found
    return replace(found, loaded_at=datetime.fromisoformat(entry.recorded_at), run=entry.run_id)
