"""Audits one pipeline: its source against what it has recorded, and both against its sink."""

from shared.common.errors import ConfigError, LakeloadError
from shared.common.redaction import describe_error
from shared.engine.audit import Audit, Fault
from shared.engine.drivers import driver_for
from shared.engine.workspace import Workspace


def verify(workspace: Workspace, name: str, *, deep: bool = False, archived: bool = False) -> Audit:
    """Audit a pipeline. With `deep`, values are compared. With `archived`, data may have left the source."""
    audit = Audit(name, deep, archived)
    try:
        driver_for(workspace, name).verify(audit)
    except ConfigError:
        raise
    except LakeloadError as error:
        audit.found(Fault.FAILED, None, describe_error(error))
    return audit
