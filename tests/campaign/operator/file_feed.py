"""A source of files, and what the operator means by each."""

import gzip
from dataclasses import dataclass, field

from tests.campaign.operator.feed import COLUMNS, Feed, newest


@dataclass(eq=False)
class Delivery:
    """Rows that are meant to be loaded once, however their file is moved, packed or copied."""

    rows: list
    path: str | None  # None once the file is gone
    copies: list = field(default_factory=list)
    is_loaded: bool = False


def csv_bytes(rows, path):
    text = "".join(",".join(map(str, row)) + "\n" for row in [COLUMNS, *rows]).encode()
    return gzip.compress(text) if path.endswith(".gz") else text


class FileFeed(Feed):
    def __init__(self, site, tag, first_id):
        super().__init__(site, tag, first_id)
        self.storage, self.folder, self.pattern = site.new_storage(tag), "in", "**/*.{csv,gz}"
        self.deliveries = []
        # Blobs are dated to the second, which cannot order them here.
        if site.mode == "upsert" and (site.scenario.on == "blobs" or self.random.random() < 0.3):
            self.sink_options["order_by"] = "version"

    def connection(self):
        return self.storage.connection

    def names(self):
        return [self.storage.name]

    def config(self):
        return {"connection": self.connection_name, "files": f"{self.folder}/{self.pattern}"}

    def new_path(self, folder="", ending=".csv"):
        return f"{self.folder}/{folder}{self.tag}{self.site.number():04}{ending}"

    def upload(self, delivery, path=None):
        path = path or delivery.path
        self.storage.write(path, csv_bytes(delivery.rows, path))

    def arrive(self, count=None, path=None):
        """Deliver new rows and, for an upsert, new versions of earlier ones."""
        rows = self.new_rows(count)
        if self.site.mode == "upsert" and (earlier := self.meant()):
            rows += [self.row(each.id) for each in self.random.sample(earlier, 2)]
        self.deliveries.append(delivery := Delivery(rows, path or self.new_path()))
        self.upload(delivery)

    @property
    def present(self):
        return [each for each in self.deliveries if each.path]

    @property
    def has_twins(self):
        """Whether two files with equal rows are both meant to load."""
        return len({tuple(each.rows) for each in self.present}) < len(self.present)

    def pick(self):
        """Choose a file that is loaded, and tidy its copies away."""
        delivery = self.random.choice([each for each in self.present if each.is_loaded])
        self.delete_copies(delivery)
        return delivery

    def delete_copies(self, *deliveries):
        for delivery in deliveries or self.deliveries:
            while delivery.copies:
                self.storage.delete(delivery.copies.pop())

    def meant(self):
        deliveries = self.present if self.site.mode == "replace" else self.deliveries
        rows = [row for each in deliveries for row in each.rows]
        return newest(rows) if self.site.mode == "upsert" else rows

    def loaded(self):
        super().loaded()
        for delivery in self.deliveries:
            delivery.is_loaded = True

    def start_again(self):
        """Expect in an empty sink only what the source still has."""
        self.delete_copies()
        self.deliveries, self.in_sink = self.present, []
        for (
            delivery
        ) in self.deliveries:  # dates may have been shuffled by copies, which a new ledger cannot know
            self.upload(delivery)
