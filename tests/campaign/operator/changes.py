"""The list of the kinds of change, which the other modules fill."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Change:
    name: str
    make: Callable  # of the operator and a feed
    suits: Callable  # a feed
    weight: float


CHANGES = []


def change(name, when=lambda feed: True, weight=1):
    """Register a kind of change. It alters the world and the model, and then has the operator run."""

    def register(make):
        CHANGES.append(Change(name, make, when, weight))
        return make

    return register


def reads_files(feed):
    return feed.site.scenario.source == "files"


def reads_rows(feed):
    return not reads_files(feed)


def writes_table(feed):
    return feed.site.scenario.sink == "table"


def writes_lake(feed):
    return not writes_table(feed)


def replaces(feed):
    return feed.site.mode == "replace"
