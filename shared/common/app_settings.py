"""The names of the app's own settings."""

import re
from collections.abc import Mapping

from shared.common.errors import ConfigError

CONFIG_SETTING = "LAKELOAD_CONFIG"
STATE_SETTING = "LAKELOAD_STATE"
HOST_STORAGE_SETTING = "AzureWebJobsStorage"
PREFIX_SETTING = "LAKELOAD_PREFIX"
BLOB_TRIGGER_SETTING = "LAKELOAD_BLOB_{connection}"

DEFAULT_PREFIX = "lakeload"


def name_prefix(settings: Mapping[str, str]) -> str:
    """Give the control table's name, which also starts each queue's, so that apps can share an account."""
    prefix = settings.get(PREFIX_SETTING) or DEFAULT_PREFIX
    if not re.fullmatch(r"[a-z][a-z0-9]{2,39}", prefix):
        raise ConfigError(
            f"The setting {PREFIX_SETTING} must be 3 to 40 lower-case letters and digits, with a letter first"
        )
    return prefix
