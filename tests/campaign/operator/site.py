"""One installation: its pipelines.yaml, its sink and the sources that feed it."""

import itertools
import json
import time
from contextlib import ExitStack

import yaml

from tests.campaign.operator.file_feed import FileFeed
from tests.campaign.operator.places import Container, Folder
from tests.campaign.operator.row_feed import RowFeed
from tests.campaign.operator.sinks import LakeSink, TableSink

TAGS = ("north", "south", "east", "west", "inland", "coast")


class Site:
    def __init__(self, scenario, random, directory):
        self.scenario, self.random, self.directory = scenario, random, directory
        self.config_path = directory / "pipelines.yaml"
        self.stack, self.settings = ExitStack(), {}
        self.started, self.number = time.time() - 86400, itertools.count(1).__next__
        self.mode, self.options = scenario.mode, {"retry_for": "5s"}
        self.cursor = None if scenario.source == "whole" else scenario.source  # of a new feed of rows
        self.feeds, self.unused_tags = [], list(TAGS)
        self.other_rows = []  # in the sink, and no present feed's
        self.was_taken_over = False  # from Data Factory, whose rows a second source may have too
        self.extra_pipelines = {}

    def __enter__(self):
        with self.stack:
            self.directory.mkdir(parents=True)
            self.sink = (LakeSink if self.scenario.sink == "lake" else TableSink)(self)
            self.add_feed()
            self.stack = self.stack.pop_all()
        return self

    def __exit__(self, *_):
        self.stack.close()

    def new_name(self, like):
        return f"{like.partition('_')[0]}_{self.number()}"

    def new_storage(self, like):
        return (Container if self.scenario.on == "blobs" else Folder)(self, self.new_name(like))

    def add_feed(self):
        """Add a pipeline whose source has rows, with ids that no other has."""
        tag = self.unused_tags.pop(0)
        kind = FileFeed if self.scenario.source == "files" else RowFeed
        self.feeds.append(feed := kind(self, tag, first_id=TAGS.index(tag) * 100_000 + 1))
        feed.arrive(self.random.choice([4, 4, 120]))
        feed.arrive()
        return feed

    def retire(self, feed):
        self.feeds.remove(feed)
        self.other_rows += feed.in_sink

    def model(self):
        """List the rows that the sink should hold now."""
        return sorted(itertools.chain(self.other_rows, *(feed.in_sink for feed in self.feeds)))

    def pipeline(self, feed):
        sink = self.sink.config() | {"mode": self.mode} | feed.sink_options
        return {"source": feed.config() | feed.source_options, "sink": sink, **feed.options}

    def deploy(self):
        """Write the configuration and the settings as they are now."""
        connections = {self.sink.connection_name: self.sink.connection()}
        connections |= {feed.connection_name: feed.connection() for feed in self.feeds}
        pipelines = {feed.name: self.pipeline(feed) for feed in self.feeds} | self.extra_pipelines
        config = {"connections": connections, "pipelines": pipelines, **self.options}
        self.config_path.write_text(yaml.safe_dump(config, sort_keys=False))
        (self.directory / "local.settings.json").write_text(json.dumps({"Values": self.settings}))
