"""Keeps secrets out of logs, errors, the run log and pages."""

from shared.errors import LakeloadError

_secrets: set[str] = set()
_NO_CHANCE = 12  # characters; a name or an id does not hold so long a secret by chance


def keep_secret(secret: str | None) -> None:
    if secret:
        _secrets.add(secret)


def redact(text: str) -> str:
    # Longest first, so that a secret which holds another leaves nothing behind.
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


def redact_value(text: str) -> str:
    """For what may be a name or an id, which a short password such as `postgres` must not make unusable."""
    is_prose = " " in text
    secrets = tuple(_secrets)  # a copy, since another thread may add one
    return redact(text) if is_prose or any(len(it) >= _NO_CHANCE and it in text for it in secrets) else text


def describe_error(error: BaseException) -> str:
    """The text of an error, safe to store or show."""
    return redact(str(error) if isinstance(error, LakeloadError) else f"{type(error).__name__}: {error}")
