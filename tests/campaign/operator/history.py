"""One history of changes to one site. It ends at the first finding, since the model is then out of step."""

from collections import Counter
from dataclasses import dataclass, field
from random import Random

from shared.common.credentials import use_credential
from tests.campaign.operator import advice, edits, file_changes, mode_changes, row_changes  # noqa: F401
from tests.campaign.operator.changes import CHANGES, reads_files, replaces
from tests.campaign.operator.site import Site
from tests.support.command import lakeload
from tests.support.storage import NoTokens

MOST_ANSWERS = 3  # to one pipeline after one change
REUSED_IDS = "restore an append's source, which uses ids again"


class Finding(Exception):
    """lakeload did what the operator did not mean."""


@dataclass
class Outcome:
    changes: Counter = field(default_factory=Counter)
    stops: Counter = field(default_factory=Counter)  # the changes that stopped a run
    findings: list = field(default_factory=list)


class Operator:
    def __init__(self, site, log):
        self.site, self._log = site, log
        self.has_stopped = self.is_done = False
        self._arrived = {}  # by feed: its rows if only the ordinary new file loads

    def note(self, text):
        print(text, file=self._log, flush=True)

    def make(self, kinds):
        """Pick a change and a feed. Half the time, new data arrives as well."""
        random = self.site.random
        feed = random.choice(self.site.feeds)
        self.has_stopped, self._arrived = False, {}
        if arrives := random.random() < 0.5:
            feed.arrive()
            self._arrived[feed] = feed.meant()
        suitable = [each for each in kinds if each.suits(feed)]
        (change,) = random.choices(suitable, [each.weight for each in suitable])
        self.note(f"\n== {change.name} ({feed.name}{', with new data' * arrives})")
        return change, feed

    def command(self, *arguments):
        self.site.deploy()
        result = lakeload(*arguments, project=self.site)
        self.note(f"$ lakeload {' '.join(arguments)}\n{result.out}{result.err}".rstrip())
        return result.code, " ".join((result.out + result.err).split())

    def run(self, *answers):
        """Run each pipeline, and give it the first of these answers that its message offers.

        With no answer, the change is a safe one, and must cause no stop.
        """
        for feed in self.site.feeds:
            for patience in reversed(range(MOST_ANSWERS + 1)):
                if (message := self._run_once(feed)) is None:
                    break
                if patience and advice.add_columns(feed, message):
                    continue
                if not answers:
                    raise Finding(f"a needless stop: {message}")
                if not patience:
                    raise Finding(f"the advice did not end the stop: {message}")
                self._answer(feed, message, answers)

    def run_edited(self):
        """Run after an edit that leaves the data the same. Only a sink that it could harm may stop."""
        feed = self.site.feeds[0]
        is_harmless = replaces(feed) or not (
            reads_files(feed) or (feed.cursor and self.site.mode == "append")
        )
        # A copy that was skipped once is asked about again by a new ledger, or if it has a new date.
        has_copies = reads_files(feed) and any(
            it.copies for each in self.site.feeds for it in each.deliveries
        )
        self.run(*[advice.carry_over] * (not is_harmless), *[advice.delete_copies] * has_copies)

    def run_unanswered(self):
        """Run in the middle of a change. It may stop."""
        for feed in self.site.feeds:
            self._run_once(feed)

    def run_refused(self, name):
        code, message = self.command("run", name)
        self.has_stopped = True
        self._compare("a refused run changed the sink")
        if not code:
            raise Finding(f"it was not refused: {message}")

    def _run_once(self, feed):
        code, message = self.command("run", feed.name)
        if not code:
            feed.loaded()
            self._compare("the run succeeded, and the sink is wrong")
            return None
        self.has_stopped = True
        # A file that is held does not hold up the others.
        if reads_files(feed) and feed in self._arrived and self._difference():
            feed.in_sink = self._arrived[feed]
        self._compare("the run stopped, and changed the sink")
        return message

    def _answer(self, feed, message, answers):
        before = Counter(self.site.sink.rows())
        try:
            if not any(answer(feed, message) for answer in answers):
                raise Finding(f"no advice fits what was meant: {message}")
        except AssertionError as error:
            raise Finding(f"the advised command failed: {error}") from error
        if Counter(self.site.sink.rows()) != before:  # `accept` loads
            feed.loaded()
            self._compare("the advice made the sink wrong")

    def _difference(self):
        try:
            found, meant = Counter(self.site.sink.rows()), Counter(map(tuple, self.site.model()))
        except ValueError as error:  # as Arrow's errors are
            raise Finding(f"the sink cannot be read: {error!r:.200}") from error
        parts = {"lost": meant - found, "extra": found - meant}
        return "; ".join(
            f"{rows.total()} {how}, such as {next(iter(rows))}" for how, rows in parts.items() if rows
        )

    def _compare(self, what):
        if difference := self._difference():
            raise Finding(f"{what}: {difference}")

    def verify(self):
        return self.command("verify", "--deep", "--archived")

    def _declare_other_rows(self):
        """Follow verify's advice about rows from before a move. A difference is never answered so."""
        followed = False
        for feed in self.site.feeds if self.site.sink.has_moved else ():
            code, message = self.command("verify", feed.name, "--deep", "--archived")
            if code and f"{feed.name}: not fully checked" in message:
                followed |= advice.declare_other_rows(feed, message)
        return followed

    def finish(self, outcome):
        code, message = self.verify()
        if code and self._declare_other_rows():
            code, message = self.verify()
        if code:
            raise Finding(f"verify faults a sink that is right: {message}")
        # No run can see this, so it is for verify to find.
        feed = self.site.feeds[0]
        if row_changes.reuse_ids_unseen(feed):
            self.note(f"\n== {REUSED_IDS}")
            outcome.changes[REUSED_IDS] += 1
            code, _ = self.command("run", feed.name)
            outcome.stops[REUSED_IDS] += bool(code)
            feed.loaded()
            if not code and self._difference() and not self.verify()[0]:
                raise Finding(f"verify missed it: {self._difference()}")


def run_history(scenario, seed, changes, directory, only=""):
    """Make this many changes, of the kinds whose names hold `only`. The log is `operator.log`."""
    use_credential(NoTokens())
    outcome, kinds = Outcome(), [each for each in CHANGES if only in each.name]
    directory /= f"{scenario}-{seed}"
    with (
        Site(scenario, Random(f"{scenario} {seed}"), directory) as site,
        (directory / "operator.log").open("w") as log,
    ):
        operator, name = Operator(site, log), "the first run"
        try:
            operator.run()
            while outcome.changes.total() < changes and not operator.is_done:
                change, feed = operator.make(kinds)
                outcome.changes[name := change.name] += 1
                change.make(operator, feed)
                outcome.stops[name] += operator.has_stopped
            name = "the end"
            operator.finish(outcome)
        except Finding as finding:
            outcome.findings.append(f"{directory.name}, {name}: {finding}")
    return outcome
