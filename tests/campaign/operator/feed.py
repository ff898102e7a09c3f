"""What every source has: a pipeline, and the rows that it is meant to have put in the sink."""

import itertools
from typing import NamedTuple


class Row(NamedTuple):
    id: int
    version: int  # higher for each row that is written
    note: str


COLUMNS = Row._fields


def newest(rows):
    """Keep the newest row of each id."""
    return list({row.id: row for row in sorted(rows, key=lambda row: row.version)}.values())


class Feed:
    def __init__(self, site, tag, first_id):
        self.site, self.random = site, site.random
        self.tag = self.name = self.connection_name = tag
        self.ids = itertools.count(first_id)
        self.options, self.source_options, self.sink_options = {}, {}, {}
        self.in_sink = []  # as of the last run
        self.known_as = []  # the names of the source and the sink at the last run

    def row(self, id=None):
        version = self.site.number()
        return Row(id or next(self.ids), version, f"{self.tag} {version}")

    def new_rows(self, count=None):
        return [self.row() for _ in range(count or self.random.randint(2, 5))]

    def loaded(self):
        """Note that a run has succeeded."""
        self.in_sink, self.known_as = self.meant(), [*self.names(), self.site.sink.name]
