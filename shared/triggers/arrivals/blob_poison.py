"""The host's poison queue for blob triggers. It is in the blob's account, where other apps may share it."""

from contextlib import suppress
from datetime import datetime, timedelta

from shared.common.errors import ConfigError
from shared.control.clock import utc_now
from shared.engine.workspace import Workspace
from shared.storage.accounts import StorageAccount
from shared.triggers.messages import BlobArrived, UnreadableMessage, encode, read_json
from shared.triggers.poison import HOST_GAVE_UP, record_poison
from shared.triggers.queues import ARRIVALS, BLOB_FUNCTION_PREFIX, BLOB_TRIGGER_POISON_QUEUE, Queue

_LEFT_FOR_OTHERS = timedelta(minutes=10)


def record_failed_blob(workspace: Workspace, setting: str, text: str, expires: datetime | None) -> None:
    """Store as poison a blob whose trigger failed. Another app's message is put back."""
    if (account := StorageAccount.from_setting(setting, workspace.settings)) is None:
        raise ConfigError(f"The setting {setting} is missing; it names the storage account of a blob trigger")
    data = None
    with suppress(UnreadableMessage):
        data = read_json(text)
    match data:
        case {"FunctionId": str(function), "ContainerName": str(container), "BlobName": str(path)} if (
            function.rpartition(".")[2].startswith(BLOB_FUNCTION_PREFIX)
        ):
            message = encode(BlobArrived(account.name, container, path))
            record_poison(workspace, ARRIVALS, message, HOST_GAVE_UP, f"{container}/{path}")
        case _:
            life = min(expires - utc_now(), timedelta(days=7)) if expires else timedelta(days=7)
            if life > 2 * _LEFT_FOR_OTHERS:
                Queue(account, BLOB_TRIGGER_POISON_QUEUE).send(text, _LEFT_FOR_OTHERS, life)
