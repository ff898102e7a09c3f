"""A source table, and what the operator means by its rows."""

from datetime import UTC, datetime, timedelta

from tests.campaign.operator.feed import COLUMNS, Feed, newest
from tests.campaign.operator.places import Database

STAMPS = {"sqlite": "timestamp", "postgresql": "timestamp", "mysql": "datetime", "mssql": "datetime2(0)"}
ALL_COLUMNS = ", ".join([*COLUMNS, "stamp"])


class RowFeed(Feed):
    def __init__(self, site, tag, first_id):
        super().__init__(site, tag, first_id)
        self.database = Database(site, site.scenario.dialect, tag)
        self.table, self.query = tag, None
        self.cursor = site.cursor
        self.rows = {}  # by id
        self.has_updates = False
        age = self.random.choice([timedelta(minutes=12), timedelta(days=2)])
        self._first_stamp = datetime.now(UTC).replace(tzinfo=None, microsecond=0) - age
        self.database.sql(
            f"CREATE TABLE {tag} (id int PRIMARY KEY, version int, note varchar(40), "
            f"stamp {STAMPS[self.database.dialect]}, spare int)"
        )

    def connection(self):
        self.site.settings[self.tag.upper()] = self.database.url
        return {"database": f"${{{self.tag.upper()}}}"}

    def names(self):
        return [self.table]

    def config(self):
        relation = {"query": self.query.format(self.table)} if self.query else {"table": self.table}
        return {"connection": self.connection_name, **relation} | (
            {"cursor": self.cursor} if self.cursor else {}
        )

    def stamp(self, row):
        return str(self._first_stamp + timedelta(seconds=row.version))

    def store(self, rows, database=None, table=None):
        """Insert rows without telling the model."""
        stamped = [(*row, self.stamp(row)) for row in rows]
        (database or self.database).insert(table or self.table, ALL_COLUMNS, stamped)

    def write(self, rows):
        self.delete([row.id for row in rows if row.id in self.rows])
        self.store(rows)
        self.rows |= {row.id: row for row in rows}

    def delete(self, ids):
        if ids:
            self.database.sql(f"DELETE FROM {self.table} WHERE id IN ({', '.join(map(str, ids))})")
        self.rows = {id: row for id, row in self.rows.items() if id not in ids}

    def arrive(self, count=None):
        self.write(self.new_rows(count))

    def last_copied(self):
        """Give the greatest cursor value that the sink has."""
        return str(max(row.id if self.cursor == "id" else self.stamp(row) for row in self.in_sink))

    def meant(self):
        rows = list(self.rows.values())
        if self.site.mode == "replace":
            return rows
        if self.site.mode == "upsert":
            return newest(self.in_sink + rows)
        return list({*self.in_sink, *rows}) if self.cursor else self.in_sink + rows

    def start_again(self):
        """Expect in an empty sink only what the source still has."""
        self.in_sink = []
