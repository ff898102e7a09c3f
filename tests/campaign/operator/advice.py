"""Each way to answer a message. One that the message does not offer gives False."""

import re
from datetime import UTC, datetime

from tests.support.command import advised, follow


def _by_command_or_in_the_file(feed, message, flag, option):
    if flag not in message:
        return False
    if feed.random.random() < 0.5:
        follow(feed.site, message, flag)
    else:  # earlier answers stay, as the docs allow
        feed.sink_options[option] = [*feed.sink_options.get(option, []), advised(message, option)[option]]
    return True


def carry_over(feed, message):
    """It is the same data. Of several earlier states, take the last that names this source and sink."""
    choices = message.split("To go on from ")[1:]
    ours = [it for it in choices if set(feed.known_as) <= set(re.findall(r"\w+", it.partition(", run `")[0]))]
    ours.sort(key=lambda each: re.findall(r"last loaded (\S+)", each), reverse=True)
    if choices and not ours:
        return False
    return _by_command_or_in_the_file(feed, ours[0] if ours else message, "--carry-over", "carry_over")


def unrelated(feed, message):
    """None of the sink's rows is in this source."""
    return _by_command_or_in_the_file(feed, message, "--unrelated", "unrelated_rows")


def declare_other_rows(feed, message):
    """The sink has rows that its present ledger does not know."""
    if offered := "add `unrelated_rows: " in message:
        code = advised(message, "unrelated_rows")["unrelated_rows"]
        feed.sink_options["unrelated_rows"] = [*feed.sink_options.get("unrelated_rows", []), code]
    return offered


def set_watermark(feed, message):
    """Go on after the last row that the sink has."""
    if offered := "--set VALUE" in message:
        follow(feed.site, message, "--set", VALUE=feed.last_copied())
    return offered


def add_columns(feed, message):
    """A table whose name or ledger has changed may count as the user's own, which gains no column unasked."""
    if offered := "set sink.new_columns to add" in message and feed.site.sink.has_moved:
        feed.sink_options["new_columns"] = "add"
    return offered


def start_from(seconds):
    """The files from before this time are loaded."""

    def answer(feed, message):
        if offered := "start_from" in message:
            feed.source_options["start_from"] = datetime.fromtimestamp(seconds, UTC).isoformat()
        return offered

    return answer


def command(name, **placeholders):
    """Run the command that the message names."""

    def answer(feed, message):
        if offered := f"`lakeload {name} " in message:
            follow(feed.site, message, f"{name} ", **placeholders)
        return offered

    return answer


def delete_copies(feed, message):
    """Delete each file that the message names and that is meant as a copy."""
    held = [(each, path) for each in feed.deliveries for path in each.copies if path in message]
    for delivery, path in held if (offered := "delete it" in message) else ():
        delivery.copies.remove(path)
        feed.storage.delete(path)
    return offered and bool(held)


def source_option(option, value):
    """Set the option that the message names."""

    def answer(feed, message):
        if offered := bool(re.search(rf"{option}: {value}\b", message)):
            feed.source_options[option] = value
        return offered

    return answer
