"""Loads the files that events name. A handler also takes the messages that wait behind its own."""

import logging
import random
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from shared.common.errors import TransientError
from shared.common.redaction import describe_error
from shared.control.pauses import Pauses
from shared.engine.jobs import take_slot
from shared.engine.workspace import Workspace
from shared.sources.files.discovery import FILES_PER_UNIT
from shared.triggers.arrivals.events import files_of_blob, read_arrivals
from shared.triggers.arrivals.load import ArrivalLoad
from shared.triggers.messages import BlobArrived, FilesWaiting, UnreadableMessage, encode, files_waiting
from shared.triggers.poison import HOST_GAVE_UP, record_poison
from shared.triggers.queues import ARRIVALS, HANDLER_SECONDS, back_off, open_queue
from shared.triggers.scheduler.tick import request_sweep

log = logging.getLogger("lakeload")

HIDDEN = timedelta(minutes=10)  # as long as the host hides the handler's own message
# A worker may be stopped for any reason. After two, a message may be the cause, so it is handled alone.
_TRIES_IN_A_BATCH = 2
_MOST_PATHS = 2 * FILES_PER_UNIT
_LONGEST_WAIT_FOR_SLOT, _LONGEST_WAIT_IN_OUTAGE = 4, 128  # seconds


def announce_blob(workspace: Workspace, account: str, container: str, path: str) -> None:
    """Put a blob on the arrivals queue, if any pipeline reads it."""
    if files_of_blob(workspace, blob := BlobArrived(account, container, path)):
        open_queue(workspace, ARRIVALS).send(encode(blob))


def handle_arrival(workspace: Workspace, text: str, attempt: int = 1) -> None:
    """Load the files of this and waiting messages, or put them back, leave them to a sweep or to poison."""
    queue, deadline = open_queue(workspace, ARRIVALS), time.monotonic() + HANDLER_SECONDS
    further = queue.receive(FILES_PER_UNIT - 1, HIDDEN) if attempt <= _TRIES_IN_A_BATCH else []
    suspects = [message for message in further if (message.dequeue_count or 1) > _TRIES_IN_A_BATCH]
    trusted = [message for message in further if (message.dequeue_count or 1) <= _TRIES_IN_A_BATCH]
    _handle(workspace, [text, *(message.content or "" for message in trusted)], deadline)
    queue.delete(trusted)
    random.shuffle(suspects)  # or the same ones would always stand behind the culprit
    for message in suspects:
        _handle(workspace, [message.content or ""], deadline)
        queue.delete([message])


def _handle(workspace: Workspace, bodies: Sequence[str], deadline: float) -> None:
    waiting: dict[str, list[FilesWaiting]] = defaultdict(list)
    sweeps: set[str] = set()
    for body in bodies:
        try:
            arrivals = read_arrivals(workspace, body)
        except UnreadableMessage as error:
            record_poison(workspace, ARRIVALS, body, str(error), "an unreadable message")
            continue
        sweeps |= arrivals.sweeps
        for files in arrivals.files:
            waiting[files.pipeline].append(files)
    for name in sweeps:
        request_sweep(workspace, name)
    for name, batch in waiting.items():
        paths = list(dict.fromkeys(path for files in batch for path in files.paths))
        _load_or_put_back(workspace, name, paths, max(files.waits for files in batch), deadline)


def record_failed_arrival(workspace: Workspace, text: str) -> None:
    """Store as poison a message that the host has given up on."""
    files: list[FilesWaiting] = []
    with suppress(UnreadableMessage):
        files = read_arrivals(workspace, text).files
    subject, name = (_subject(files[0].paths), files[0].pipeline) if files else ("a message", None)
    record_poison(workspace, ARRIVALS, text, HOST_GAVE_UP, subject, name)


def _load_or_put_back(workspace: Workspace, name: str, paths: list[str], waits: int, deadline: float) -> None:
    def put_back(these: Sequence[str], longest_wait: int = 0) -> None:
        # As a new message, so that waiting uses up none of the host's retries.
        delay = back_off(waits, longest_wait) if longest_wait else timedelta()
        for message in files_waiting(name, these, waits + 1 if longest_wait else 0) if these else ():
            open_queue(workspace, ARRIVALS).send(encode(message), delay)

    def give_up(these: Sequence[str], error: Exception) -> None:
        for message in files_waiting(name, these) if these else ():
            subject = _subject(message.paths)
            record_poison(workspace, ARRIVALS, encode(message), describe_error(error), subject, name)

    try:
        if Pauses(workspace.store).is_paused(name):
            request_sweep(workspace, name)
        elif time.monotonic() > deadline:
            put_back(paths)
        elif slot := take_slot(workspace, name):
            with slot:
                put_back(paths[_MOST_PATHS:])
                del paths[_MOST_PATHS:]
                ArrivalLoad(workspace, name, paths, put_back, give_up).run(deadline)
        else:
            put_back(paths, _LONGEST_WAIT_FOR_SLOT)
    except TransientError as error:
        log.warning("%d files of %s are put back: %s", len(paths), name, describe_error(error))
        put_back(paths, _LONGEST_WAIT_IN_OUTAGE)
    except Exception as error:
        # Raising would fail the other pipelines' files too, and a retry would meet the same fault.
        give_up(paths, error)


def _subject(paths: Sequence[str]) -> str:
    return paths[0] + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")
