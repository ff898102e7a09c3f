"""What pipelines and sequences have in common: a schedule, and a webhook for failures."""

from typing import Literal

from pydantic import Field, field_validator

from shared.config.base import Model
from shared.config.cron import Cron
from shared.config.settings import Setting
from shared.config.timezones import TimeZone


class Webhook(Model):
    """Posts a message about each failure to an address."""

    url: Setting = Field(repr=False)
    """A ${SETTING} that holds the address."""
    format: Literal["json", "teams", "slack"] = "json"

    @field_validator("url")
    @classmethod
    def _is_a_setting(cls, url: str) -> str:
        if "${" not in url:
            raise ValueError(
                'a webhook\'s address is a secret; put it in a setting, and write "${NAME}" here'
            )
        return url


class Runnable(Model):
    """Holds the options that pipelines and sequences share."""

    schedule: Cron | None = None
    """A cron expression: five fields, or six with the seconds first."""
    timezone: TimeZone = "UTC"
    """An IANA or Windows name, for the schedule, for dates in paths and for `retain`."""
    on_failure: Webhook | None = None
    """Takes the place of the file's own on_failure."""
