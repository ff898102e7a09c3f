"""Picks a pipeline's stream, and holds back its first load until the sink's rows are accounted for."""

from contextlib import suppress
from dataclasses import replace

from shared.common.errors import LakeloadError, ValueFreeError
from shared.common.identifiers import text_hash
from shared.config.file_source import FileSource
from shared.engine.drivers import sink_class
from shared.engine.workspace import Workspace
from shared.sinks.provenance.registry import Registry, StreamRecord, Use
lazy from shared.sinks.provenance.first_load import FirstLoad
lazy from shared.sinks.provenance.questions import question


class Origin:
    """Shared between threads. Until it is settled, each call reads afresh what a command may have changed."""

    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self._settled: StreamRecord | None = None

    def record(self) -> StreamRecord | None:
        """Find the record of the pipeline's stream, if it has begun or was carried over."""
        if self._settled:
            return self._settled
        found = self.registry.get(self.registry.own.identity)
        if found and found.use is Use.ACTIVE and found.is_saved:
            self._settled = found
        return found

    @property
    def stream(self) -> str:
        """The id of the ledger or watermark that a run would use now."""
        own, sink = self.registry.own, self.registry.pipeline.sink
        found = self.record()
        if found and found.use is not Use.VACANT:
            return found.stream
        fresh = found.stream if found else own.identity
        if not (sink.carry_over or isinstance(self.registry.pipeline.source, FileSource)):
            return fresh
        carried = self.first_load().inherited()
        return carried.stream if carried and not carried.ledger_schema else fresh

    def is_new(self) -> bool:
        """Tell whether the pipeline, as it is now configured, has no stream yet."""
        found = self.record()
        return found is None or found.use is Use.VACANT

    def first_load(self) -> FirstLoad:
        """Look at the sink as a first load would."""
        return FirstLoad(self.registry, lambda name: origin_of(self.registry.workspace, name))

    def check(self) -> None:
        """Raise what would stop the next run. Nothing is written."""
        if self.is_new() and (stop := question(self.first_load())):
            raise ValueFreeError(stop)

    def settle(self, *, by_hand: bool = False) -> None:
        """Record the stream before its first load, or raise the question that the user must answer.

        It is `by_hand` once the user has set or reset the state, which answers the question.
        """
        if not by_hand and not self.is_new():
            self._save()
        if self.record() and self._settled:
            return
        first = self.first_load()
        if not by_hand and (stop := question(first)):
            if self.is_new():  # or else another worker has begun, and those rows are ours
                raise ValueFreeError(stop)
        elif self.is_new() and (carried := first.inherited()):
            self.carry_over(carried, shared=first.is_owned(carried))
        elif first.says_unrelated:
            self.declare_unrelated(first)
        elif first.supersedes:
            self._replace(first)
        else:
            self._cut_over(first)

    def carry_over(self, earlier: StreamRecord, *, shared: bool) -> None:
        """Take over an earlier stream. Unless it is `shared`, its earlier identities lose it."""
        others = [] if shared or earlier.ledger_schema else self._vacated(earlier)
        self._save(*others, carried=earlier, shared=shared)

    def _cut_over(self, first: FirstLoad) -> None:
        """Begins afresh after the earlier streams. Undoing the edit must then not resume one of them."""
        kept = [
            replace(it, identity=text_hash("answered", it.stream), use=Use.ANSWERED) for it in first.orphans
        ]
        self._save(*kept, *(vacant for each in first.orphans for vacant in self._vacated(each)))

    def _replace(self, first: FirstLoad) -> None:
        """An edit that is undone must not resume a stream whose rows were replaced or merged over.

        The load may yet be refused, so such a stream is kept for a carry-over, under a new identity.
        """
        with suppress(LakeloadError):  # another ledger may be another user's, which is no reason to stop
            active = (it for it in self.registry.records_elsewhere() if it.use is Use.ACTIVE)
            if elsewhere := [
                it for it in active if first.sink.traits.replaces or it.source == first.own.source
            ]:
                self.registry.save([each.vacated() for each in elsewhere], None)
        kept = [
            replace(it, identity=(id := text_hash("replaced", it.stream)), whole=id) for it in first.replaced
        ]
        self._save(*(vacant for each in first.replaced for vacant in self._vacated(each)), *kept)

    def declare_unrelated(self, first: FirstLoad) -> None:
        """Begin afresh beside the earlier streams, and do not ask about them again."""
        self._save(*(replace(each, use=Use.ANSWERED) for each in first.orphans))

    def _vacated(self, earlier: StreamRecord) -> list[StreamRecord]:
        return [each.vacated() for each in self.registry.records() if each.stream == earlier.stream]

    def _save(self, *others: StreamRecord, carried: StreamRecord | None = None, shared: bool = False) -> None:
        found = self.record()
        if self._settled:
            return
        stream = carried.stream if carried else found.stream if found else self.registry.own.identity
        own = replace(self.registry.own, stream=stream)
        records = {each.identity: each for each in (*others, own)}
        self.registry.save(list(records.values()), None if shared else carried)
        self._settled = own


def origin_of(workspace: Workspace, name: str) -> Origin:
    """Give the origin of a pipeline that has a source and a sink. The first call may connect."""
    registry = sink_class(workspace, name).registry
    return workspace.once(("origin", name), lambda: Origin(registry(workspace, name)))
