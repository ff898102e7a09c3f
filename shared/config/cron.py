"""Cron expressions: the usual five fields, or Azure's six with the seconds first."""

import re
from datetime import datetime
from typing import Annotated

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator

from shared.common.errors import ConfigError
from shared.config.base import checked_by

_FULL_NAME = re.compile(
    r"\b(?:(?:sun|mon|tues|wednes|thurs|fri|satur)day|january|february|march|april|june|july|august"
    r"|(?:septem|octo|novem|decem)ber)\b",
    re.IGNORECASE,
)


def clock_times(cron: str, after: datetime) -> CronSim:
    """Iterate over the wall-clock times after `after` that match the expression."""
    fields = _FULL_NAME.sub(lambda name: name[0][:3], cron).split()
    # Given six fields, cronsim leaves clock changes to its caller.
    times = CronSim(" ".join(["0", *fields] if len(fields) == 5 else fields), after)
    # Given a day of the month and a day of the week, Azure wants both to match, and cron either.
    times.day_and |= len(fields) == 6
    return times


def check_cron(cron: str) -> None:
    """Raise ConfigError if the expression is malformed or never comes due."""
    try:
        next(clock_times(cron, datetime(2000, 1, 1)))
    except CronSimError as error:
        raise ConfigError(
            f"{cron!r} is not a schedule ({str(error).lower()}); write minute, hour, day, month and weekday, "
            'such as "30 2 * * *" for 02:30 each day, or six fields with the seconds first'
        ) from None
    except StopIteration:
        raise ConfigError(f"{cron!r} never comes due; check its day and month") from None


Cron = Annotated[str, AfterValidator(checked_by(check_cron))]
