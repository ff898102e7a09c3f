"""Time zones, by their IANA or Windows names."""

from datetime import datetime, tzinfo
from functools import cache
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator
lazy from tzlocal.windows_tz import win_tz

from shared.common.errors import ConfigError
from shared.config.base import checked_by
from shared.config.suggestions import nearest


@cache
def zone(name: str) -> ZoneInfo:
    """Look up a time zone by its IANA or Windows name, in any letter case. Raises ConfigError."""
    if name == "UTC":
        return ZoneInfo(name)
    names = _iana_names()
    spelling = next((known for known in names if known.lower() == name.lower()), None)
    if spelling is None:
        city = next((known for known in names if known.lower().endswith(f"/{name.lower()}")), None)
        match = city or nearest(name, names)
        fix = f"did you mean {match!r}?" if match else "use one like Europe/London or GMT Standard Time"
        raise ConfigError(f"{name!r} is not an IANA or Windows time zone; {fix}")
    return ZoneInfo(names[spelling])


@cache
def _iana_names() -> dict[str, str]:
    # "localtime" is each machine's own zone, so it would mean one thing on a laptop and another in Azure.
    return {name: name for name in sorted(available_timezones() - {"localtime"})} | win_tz


TimeZone = Annotated[str, AfterValidator(checked_by(zone))]


def moment_in(text: str, timezone: tzinfo) -> datetime:
    """Parse a time that a user wrote, which is in this zone unless it has an offset."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ConfigError(f"{text!r} is not a time, such as 2026-01-31 or 2026-01-31T09:30:00") from None
    return moment.replace(tzinfo=moment.tzinfo or timezone)
