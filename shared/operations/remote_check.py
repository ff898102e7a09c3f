"""Has a deployed app check itself, with its own identity, drivers and network."""

import json
import os
from urllib.parse import urlsplit

from shared.common.errors import ConfigError, LakeloadError
from shared.common.http_client import LOOPBACK, call
from shared.common.redaction import keep_secret
from shared.operations.check import Finding, Level

KEY_SETTING = "LAKELOAD_KEY"
_LONGEST_ANSWER = 230  # seconds, after which Azure ends a request


def check_app(url: str) -> list[Finding]:
    """Ask a deployed app to check itself, and give its findings."""
    parts, key = urlsplit(url), os.environ.get(KEY_SETTING, "").strip()
    keep_secret(key)
    is_local = parts.hostname in LOOPBACK
    if parts.query or not (parts.scheme == "https" or is_local):
        raise ConfigError(
            f"--url takes the app's address, as https://NAME.azurewebsites.net; {KEY_SETTING} its key"
        )
    if not key and not is_local:
        raise ConfigError(f"Put one of the app's function keys in the environment variable {KEY_SETTING}")
    address = f"{parts.scheme}://{parts.netloc}/api/v1/checks"
    answer = call(address, {"x-functions-key": key}, b"", _LONGEST_ANSWER, quotes_errors=True)
    try:
        return [
            Finding(it["subject"], Level(it["level"]), it["message"]) for it in json.loads(answer)["findings"]
        ]
    except ValueError, LookupError, TypeError:
        raise LakeloadError(f"{parts.hostname} did not answer as lakeload does") from None
