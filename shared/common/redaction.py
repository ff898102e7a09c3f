"""Keeps secrets out of everything that is shown, and the values of rows out of webhooks and logs."""

from shared.common.errors import BadData, LakeloadError, ValueFreeError

_secrets: set[str] = set()
_secret_settings: set[tuple[str, str]] = set()  # each name with its value
_NO_CHANCE = 12  # characters; a name or an id does not hold so long a secret by chance


def keep_secret(secret: str | None) -> None:
    """Register a secret, for `redact` to hide from now on."""
    if secret:
        _secrets.add(secret)


def keep_secret_setting(name: str, value: str) -> None:
    """Note that a setting is used as a secret, however short or ordinary its value."""
    _secret_settings.add((name, value))


def holds_secret(value: str, setting: str) -> bool:
    """Tell whether a setting's value is a secret, other than by chance."""
    is_long_secret = any(len(it) >= _NO_CHANCE and it in value for it in tuple(_secrets))
    return is_long_secret or (setting, value) in _secret_settings


def redact(text: str) -> str:
    """Replace every registered secret in the text with `***`."""
    # Longest first, so that a secret which holds another leaves nothing behind.
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


def redact_value(text: str) -> str:
    """Redact a text that may be a name or an id, which a short password like `postgres` must not spoil."""
    is_prose = " " in text
    secrets = tuple(_secrets)  # a copy, since another thread may add one
    return redact(text) if is_prose or any(len(it) >= _NO_CHANCE and it in text for it in secrets) else text


class ErrorText(str):
    """Holds an error's message for the run log and for people. A log line shows its `summary` instead."""

    summary: str


def describe_error(error: BaseException) -> ErrorText:
    """Give the text of an error without secrets, safe to store or show."""
    text = ErrorText(
        redact(str(error) if isinstance(error, LakeloadError) else f"{type(error).__name__}: {error}")
    )
    text.summary = redact(summarize_error(error))
    return text


def summarize_error(error: BaseException) -> str:
    """Give the text of an error without any row's values. Only words known to hold none are kept."""
    if not isinstance(error, LakeloadError):
        return type(error).__name__
    if error.summary:
        return error.summary
    text, cause = str(error), error.__cause__ or error.__context__
    if isinstance(cause, LakeloadError) and str(cause) in text:
        inner = summarize_error(cause)
        return text.replace(str(cause), inner) if isinstance(error, ValueFreeError) else inner
    if isinstance(error, ValueFreeError) or (_carries_only_bytes(cause) and not isinstance(error, BadData)):
        return text
    return f"{error.meaning} ({type(cause).__name__})" if cause else error.meaning


def _carries_only_bytes(error: BaseException | None) -> bool:
    """Whether it comes from a disk, the network or Azure Storage, which know nothing of rows."""
    if isinstance(error, OSError):
        return bool(error.errno) or type(error) is not OSError  # Arrow's own have no number
    return type(error).__module__.startswith("azure.")
