"""Failures of the disk and the database, in words for whoever sent the request."""

import errno

from sqlalchemy import exc

from tuner.errors import Unavailable

DATABASE_FAULTS = (exc.OperationalError, exc.InterfaceError, exc.TimeoutError)
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
POSTGRES_DISK_FULL = "53100"


def sqlite_is_full(error: BaseException) -> bool:
    return getattr(getattr(error, "orig", None), "sqlite_errorname", None) == "SQLITE_FULL"


def as_unavailable(error: Exception) -> Unavailable | None:
    """None for any other kind of error."""
    if sqlite_is_full(error) or (isinstance(error, OSError) and error.errno in NO_ROOM):
        return Unavailable("The server's disk is full, and nothing was changed. Free some space and try again.")
    if not isinstance(error, DATABASE_FAULTS):
        return None
    cause = getattr(error, "orig", None)
    if getattr(cause, "sqlstate", None) == POSTGRES_DISK_FULL:
        return Unavailable("The database's disk is full, and nothing was changed. Free some space and try again.")
    reason = "its disk is full or failing" if "disk I/O" in str(cause) else "it cannot be reached or is busy"
    return Unavailable(f"The database failed: {reason}. Try again; no upload or approval is ever applied twice.")
