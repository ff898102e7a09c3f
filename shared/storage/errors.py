"""What the errors of Azure Storage mean."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

lazy from azure.core.exceptions import AzureError, ClientAuthenticationError

from shared.common.errors import LakeloadError, TransientError
from shared.common.redaction import redact


@contextmanager
def storage_errors(doing: str) -> Iterator[None]:
    """Turn the Azure SDK's errors into ours. `doing` completes "Could not ...", as in "list acct/lake"."""
    try:
        yield
    except AzureError as error:
        raise _translated(error, doing) from None


def error_code(error: AzureError) -> str:
    """Give the service's own name for a fault, such as ContainerNotFound; empty if it gave none."""
    code = getattr(error, "error_code", None)
    headers = getattr(getattr(error, "response", None), "headers", {})
    return str(getattr(code, "value", code) or headers.get("x-ms-error-code", ""))


def _translated(error: AzureError, doing: str) -> LakeloadError:
    status, code = getattr(error, "status_code", None), error_code(error)
    # The lines after the first hold request ids and the text that was signed.
    reason = re.sub(r"sig=[^&\s]+", "sig=***", redact(str(error.message)).partition("\n")[0]).rstrip(". ")
    message = f"Could not {doing}: {reason}" + (f" ({code})" if code else "")
    if isinstance(error, ClientAuthenticationError) and status not in (401, 403):
        return LakeloadError(f"{message}. Sign in with `az login`, or give a key or a signature")
    if code == "AuthorizationPermissionMismatch":
        return LakeloadError(
            f"{message}. Give the identity a Storage Blob, Queue or Table Data role on the account "
            "(Owner is not enough), or use a signature that allows this"
        )
    if status in (401, 403):
        return LakeloadError(f"{message}. Check the key, signature or identity, and the account's firewall")
    if status is None or status < 300 or status in (408, 429) or status >= 500 or "BeingDeleted" in code:
        return TransientError(message)
    return LakeloadError(message)
