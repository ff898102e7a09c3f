"""Back-off for passing faults."""

import logging
import random
import time
from collections.abc import Callable

from shared.common.errors import TransientError
from shared.common.redaction import describe_error

log = logging.getLogger("lakeload")

FIRST_DELAY = 0.2  # seconds; a deadlock or a stale pooled connection clears at once
LONGEST_DELAY = 30.0


def retry[T](action: Callable[[], T], patience: float) -> T:
    """Call `action` until it stops raising TransientError, waiting at most `patience` seconds in all."""
    delay, waited = FIRST_DELAY, 0.0
    while True:
        started = time.monotonic()
        try:
            return action()
        except TransientError as error:
            # A login that hangs uses up patience, but a long load that fails at its end keeps a retry.
            waited += min(time.monotonic() - started, LONGEST_DELAY)
            if waited >= patience:
                raise
            pause = min(delay * random.uniform(0.75, 1.25), patience - waited)
            log.warning("Trying again in %.1f s: %s", pause, describe_error(error))
            time.sleep(pause)
            waited += pause
            delay = min(delay * 2, LONGEST_DELAY)
