"""Deals with rows and files in a sink that the pipeline did not write."""

from contextlib import suppress

from shared.common.errors import LakeloadError
from shared.config.file_source import FileSource
from shared.config.pipelines import Pipeline
from shared.engine.audit import Audit
from shared.engine.workspace import Workspace
from shared.sinks.provenance.origin import origin_of
from shared.sinks.provenance.registry import Use


def expects_other_rows(pipeline: Pipeline) -> bool:
    """Tell whether the configuration says that the sink has rows from elsewhere."""
    source = pipeline.source
    # A cursor shows which rows came before its start, and a window needs a start_from in any case.
    is_cut_over = source.start_from and (
        isinstance(source, FileSource) or not (source.cursor or source.window)
    )
    return bool(is_cut_over or pipeline.sink.unrelated_rows)


def has_other_streams(workspace: Workspace, name: str) -> bool:
    """Tell whether another stream has loaded the sink, be it under an earlier name or in another ledger."""
    origin = origin_of(workspace, name)
    registry, stream = origin.registry, origin.stream
    places = {registry.own.place, *registry.former_places()}
    records = [each for each in registry.records() if each.place in places]
    with suppress(LakeloadError):  # another ledger may be another user's
        records += registry.records_elsewhere()
    return any(each.stream != stream and each.use is not Use.VACANT for each in records)


def note_other_rows(workspace: Workspace, what: str, audit: Audit, *, are_declared: bool) -> None:
    """Report what a sink holds beside the pipeline's own. It is in doubt unless others are declared."""
    if are_declared:
        audit.not_checked(f"{what}. The sink has other writers too")
        return
    code = origin_of(workspace, audit.name).first_load().code
    fix = f"if others write there too, add `unrelated_rows: {code}` to the sink"
    audit.not_checked(f"{what}. No load accounts for that; {fix}", in_doubt=True)
