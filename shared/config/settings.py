"""${SETTING} references, which keep secrets out of the configuration file."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated
from urllib.parse import quote, unquote

from pydantic import AfterValidator, ValidationInfo

from shared.common.errors import ConfigError
from shared.common.redaction import keep_secret, keep_secret_setting

# The validation context of text that was read from a file, where a secret must not be.
FROM_FILE = "from file"

SETTING_NAME = r"[A-Za-z_][\w.-]*"

_REFERENCE = re.compile(rf"\$\{{({SETTING_NAME})\}}")
# Stands for a reference's characters while the text around it is searched.
_MASK = "\0"
_WRAPPING = "\"'{} "
_URL_PASSWORD = re.compile(r"^[\w+]+://[^:/;]*:(?![\d\0]+[/?;])(?P<secret>[^?]+|[^@]+)@")
_SECRETS = (
    _URL_PASSWORD,
    re.compile(
        r"(?:^|[;\s])(?:password|pwd|accountkey|sharedaccess(?:signature|key))\s*=\s*"
        r"""(?P<secret>"[^"]*"|'[^']*'|\{(?:\}\}|[^}])*\}|(?:(?!\s\w+=)[^;])+)""",
        re.IGNORECASE,
    ),
    re.compile(r"(?i)[?&](?:password|pwd|sig|code|\w*token|\w*secret|api[_-]?key)=(?P<secret>[^&;]+)"),
    re.compile(r"(?i)^(?:bearer|basic) +(?P<secret>\S+)$"),
)


def _secrets_in(text: str) -> list[str]:
    found = (match["secret"] for pattern in _SECRETS for match in pattern.finditer(text))
    return [secret for secret in found if secret.strip(_WRAPPING + _MASK)]


def _masked(text: str) -> str:
    return _REFERENCE.sub(lambda reference: _MASK * len(reference[0]), text)


def _check_references(text: str, info: ValidationInfo) -> str:
    if info.context != FROM_FILE:
        return text
    if "${" in _masked(text):
        raise ValueError("a setting is written as ${NAME}, with only letters, digits, _, . and - in its name")
    if _secrets_in(_masked(text)):
        raise ValueError(
            "a password, key or signature must not be in this file; move the value to an app setting, "
            'an environment variable or local.settings.json, and write "${NAME}" here'
        )
    return text


# Text that may hold ${SETTING} references, and no secret of its own. resolve_settings fills it in.
Setting = Annotated[str, AfterValidator(_check_references)]


def resolve_settings(text: str, environ: Mapping[str, str], *, is_secret: bool = False) -> str:
    """Fill in each ${SETTING}, and have any password, key or signature in the result redacted from now on."""
    password = _URL_PASSWORD.match(_masked(text))
    in_url_password = range(*password.span("secret")) if password else range(0)

    def fill(reference: re.Match[str]) -> str:
        value = read_setting(reference[1], environ)
        # A password may hold @, / or #, which would end it early inside a URL.
        return quote(value, safe="") if reference.start() in in_url_password else value

    resolved = _REFERENCE.sub(fill, text)
    secrets = {each for it in _secrets_in(resolved) for each in (it, unquote(it), it.strip(_WRAPPING))}
    for secret in secrets:
        keep_secret(secret)
    for name in _REFERENCE.findall(text):
        if is_secret or environ[name] in secrets:
            keep_secret_setting(name, environ[name])
    return resolved


def read_setting(name: str, environ: Mapping[str, str]) -> str:
    """Give a setting's value, or raise ConfigError with how to set it."""
    value = environ.get(name)
    if not value:
        raise ConfigError(
            f"the setting {name} is {'not set' if value is None else 'empty'}; add it to the app's settings, "
            "to the environment, or to Values in local.settings.json"
        )
    if value.lstrip().lower().startswith("@microsoft.keyvault("):
        raise ConfigError(
            f"the setting {name} is a Key Vault reference that was not resolved. In Azure, check that "
            "the secret exists and that the app's identity has the role Key Vault Secrets User; "
            "elsewhere, set the value itself"
        )
    return value


def settings_for(directory: Path) -> Mapping[str, str]:
    """Read the Values of the directory's local.settings.json, with the environment overriding them."""
    path = directory / "local.settings.json"
    try:
        local = json.loads(path.read_bytes())
    except FileNotFoundError:
        return dict(os.environ)
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8; save it as UTF-8") from None
    except json.JSONDecodeError as error:
        raise ConfigError(
            f"{path}, line {error.lineno}: not valid JSON ({error.msg}); "
            "look for a comment, a last comma or a backslash that is not doubled"
        ) from None
    values = local.get("Values", {}) if isinstance(local, dict) else None
    if not isinstance(values, dict):
        raise ConfigError(f'{path} must have the form {{"Values": {{"NAME": "value"}}}}')
    if local.get("IsEncrypted"):
        raise ConfigError(f"{path} is encrypted; run: func settings decrypt")
    return {name: str(value) for name, value in values.items() if value is not None} | dict(os.environ)
