"""Decides whether a first load must stop, and words why, with each way to go on."""

from contextlib import suppress
from datetime import datetime

from shared.common.errors import ConfigError
from shared.config.conflicts import replace_conflict
from shared.config.file_source import FileSource
from shared.config.timezones import moment_in, zone
from shared.sinks.provenance.registry import Progress, StreamRecord
lazy from shared.sinks.provenance.first_load import FirstLoad
lazy from shared.sources.database.cursors import Cursor

_LISTED = 5


def question(first: FirstLoad) -> str | None:
    """Word why the load must not begin, if it must not."""
    for name in first.rivals:
        if first.sink.traits.replaces or first.workspace.pipeline(name).sink.traits.replaces:
            pair = (first.name, name) if first.sink.traits.replaces else (name, first.name)
            raise ConfigError(replace_conflict(*pair))
    if first.says_unrelated or not first.is_at_risk or first.inherited():
        return None
    if first.candidates:
        is_after = all(_starts_after(first, first.registry.progress(each)) for each in first.candidates)
        return None if is_after else _about_earlier_streams(first)
    if not first.minds_other_rows or not first.has_other_rows:
        return None
    is_cut_over = first.registry.is_cut_over(alone=not first.rivals)
    if first.source.start_from and is_cut_over:
        return None
    return _about_other_rows(first, is_cut_over=is_cut_over)


def _starts_after(first: FirstLoad, progress: Progress) -> bool:
    """Whether `start_from` lies beyond all that an earlier stream loaded."""
    start, state = first.source.start_from, progress.state or {}
    timezone = zone(first.registry.pipeline.timezone)
    if isinstance(start, datetime):
        return bool(
            progress.last_load and start.replace(tzinfo=start.tzinfo or timezone) >= progress.last_load
        )
    with suppress(ConfigError):  # the cursor was of another kind
        if start and (watermark := state.get("watermark")):
            cursor = Cursor.like("", watermark, timezone)
            return cursor.parse(start) > cursor.parse(watermark)
        if start and (end := state.get("end")):
            return moment_in(start, timezone) >= datetime.fromisoformat(end)
    return False


def _about_earlier_streams(first: FirstLoad) -> str:
    """Word the stop of a pipeline that may be an edit of an earlier one."""
    name, candidates, registry = first.name, first.candidates, first.registry
    usable = list(filter(first.can_continue, candidates))
    if len(candidates) == 1 and usable:
        choices = [
            f"To go on where that left off, run `lakeload state {name} --carry-over`, or add "
            f"`carry_over: {first.code}` to the sink"
        ]
    else:
        choices = [
            f"To go on from {_shown(each)}{_when(first, each)}, run `lakeload state {name} --carry-over "
            f"--from {first.code_of(each)}`, or add `carry_over: {first.code_of(each)}` to the sink"
            for each in usable[:_LISTED]
        ]
    if any(map(registry.has_other_format, candidates)):
        choices.append("Its files have another format: set sink.format back, or give the sink a new path")
    if all(each.place != first.own.place for each in candidates):
        # The sink may be no renamed one, but the real one after a trial elsewhere.
        loads = filter(None, (registry.progress(each).last_load for each in candidates))
        choices.append(f"Or they came by other means. {_cut_over(first, max(loads, default=None))}")
    return (
        f"{name} has not loaded {registry.label} as it is configured now, and would load its source from the "
        f"start. But rows there came from {'; '.join(map(_shown, candidates[:_LISTED]))}. Nothing was "
        f"changed. {'. '.join([*choices, _unrelated(first)])}"
    )


def _about_other_rows(first: FirstLoad, *, is_cut_over: bool) -> str:
    """Word the stop of a pipeline whose sink has rows that no stream accounts for."""
    fix = _cut_over(first)
    if not isinstance(first.source, FileSource):
        fix += ", or set source.start_from beyond it" * (not first.source.takes_last_value)
    elif not is_cut_over:
        fix = "They are from a ledger that is gone: restore the lakeload tables, or empty the table"
    return (
        f"{first.registry.label} holds rows that no configured pipeline has loaded, so {first.name} might "
        f"load them again. Nothing was changed. {fix}. {_unrelated(first)}"
    )


def _cut_over(first: FirstLoad, last_load: datetime | None = None) -> str:
    if isinstance(source := first.source, FileSource):
        limit = f", which must be after {last_load.isoformat(timespec='seconds')}" if last_load else ""
        return f"To leave out the files that are loaded, set source.start_from to when that ended{limit}"
    last = f"the greatest {source.cursor} that is loaded" if source.cursor else "where they end"
    return f"To go on after them, run `lakeload state {first.name} --set VALUE` with {last}"


def _unrelated(first: FirstLoad) -> str:
    return (
        f"If none of those rows is in this source, run `lakeload state {first.name} --unrelated`, or add "
        f"`unrelated_rows: {first.code}` to the sink"
    )


def _when(first: FirstLoad, record: StreamRecord) -> str:
    last = first.registry.progress(record).last_load
    return f" (last loaded {last.isoformat()})" if last else ""


def _shown(record: StreamRecord) -> str:
    text = record.description
    text = text if len(text) < 200 else f"{text[:120]}...{text[-77:]}"
    return text + (f" (ledger in {record.ledger_schema})" if record.ledger_schema else "")
