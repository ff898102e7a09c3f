"""Loads a range of files again, in place of what they gave before."""

from collections.abc import Sequence
from datetime import datetime

from shared.common.errors import ConfigError, LakeloadError
from shared.config.timezones import moment_in, zone
from shared.control.runs import Run, RunStatus
from shared.drivers.sink import FileTarget
from shared.engine.driver import Proposal
from shared.engine.lifecycle import begin_run
from shared.engine.proposals import between_runs, listing
from shared.engine.runner import execute_run
from shared.engine.workspace import Workspace
from shared.sources.files.entries import Status, was_read
from shared.sources.files.ledger import FileLedger
from shared.storage.base import LakeFile


def backfill_files(
    workspace: Workspace,
    name: str,
    target: FileTarget,
    start: str | None,
    end: str | None,
    paths: Sequence[str],
) -> Proposal:
    """Propose to load again these files, or those that were modified from `start` to `end`."""
    ledger = target.ledger
    files = _chosen(ledger, paths, start, end)
    entries = ledger.entries([file.path for file in files])
    known = [(file, entries[file.path]) for file in files if file.path in entries]
    if not paths:
        known = [(file, entry) for file, entry in known if not (entry.is_given_up or entry.is_copy)]
    if not known:
        raise LakeloadError(f"No run of {name} has seen a file in that range; `lakeload run` loads new files")
    rivals = target.before_backfill(known)
    rows = sum(content.row_count for _, entry in known if (content := was_read(entry)))
    effects = [
        f"Load these files ({len(known):,}) in place of the rows that they gave before ({rows:,}):",
        *listing([file.path for file, _ in known]),
    ]
    if skipped := sum(
        entry.status is Status.SKIPPED and not (was_read(entry) or entry.is_copy) for _, entry in known
    ):
        effects.append(
            f"Some were skipped ({skipped:,}); rows of theirs that were loaded by other means may be doubled."
        )
    if copies := sum(entry.is_copy for _, entry in known):
        effects.append(f"Some repeat a loaded file ({copies:,}); their rows are loaded a second time.")
    if ledger.discovery.pipeline.sink.traits.replaces:
        effects.append("The sink's mode is replace, so all the other files are loaded again too.")
    if rivals:
        effects.append(f"Merge again the files that may hold newer rows for their keys ({len(rivals):,}).")
        known += rivals

    def apply() -> Run:
        with between_runs(workspace, name):
            ledger.load_again(known)
        run = begin_run(workspace, name, "command")  # skipped if another has come in between, and loads them
        return run if run.status is RunStatus.SKIPPED else execute_run(workspace, run)

    return Proposal(effects, apply)


def _chosen(ledger: FileLedger, paths: Sequence[str], start: str | None, end: str | None) -> list[LakeFile]:
    discovery = ledger.discovery
    timezone = discovery.pipeline.timezone
    first, last = start and _moment(start, timezone), end and _moment(end, timezone, last=True)
    if first and last and last < first:
        raise ConfigError(f"The range ends at {end}, before its start at {start}")
    files = discovery.found(sorted(discovery.current(paths))) if paths else list(discovery.files())
    if absent := set(paths) - {file.path for file in files}:
        raise ConfigError(f"The source has no {min(absent)}; `lakeload explain PATH` tells why")
    within = (file for file in files if (first or file.modified) <= file.modified <= (last or file.modified))
    return sorted(within, key=lambda file: file.path)


def _moment(text: str, timezone: str, *, last: bool = False) -> datetime:
    """With `last`, a day stands for its end."""
    moment = moment_in(text, zone(timezone))
    is_day = len(text) <= len("2026-01-31")
    return datetime.combine(moment, datetime.max.time(), moment.tzinfo) if last and is_day else moment
