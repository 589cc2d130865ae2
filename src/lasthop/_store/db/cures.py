"""What to do about a fault of the store that waiting will not end."""

import errno
import os
import re

from lasthop._store.db.files import can_write
from lasthop._store.db.location import Location

_WRITABLE = "let this user write that file and its folder, or set LASTHOP_URL to a writable place or to PostgreSQL"
_ROOM = "free some space on the store's disk"
_NOT_WRITABLE = (errno.EROFS, errno.EACCES, errno.EPERM)
# By the driver's words, since a refused login has no code.
_BY_WORDS = {
    r"readonly database": _WRITABLE,
    r"is a file, not a folder|file is not a database": "set LASTHOP_URL to another path",
    r"disk is full|No space left on device": _ROOM,
    r"permission denied for schema (\S+)": r"grant the URL's role USAGE and CREATE on the schema \1",
    r"permission denied for database (\S+)": r"grant the URL's role CREATE on the database \1",
    r"permission denied for table ": "grant the URL's role SELECT, INSERT, UPDATE and DELETE on Lasthop's tables",
    r"must be owner of": "run `lasthop doctor` once as the tables' owner, which migrates them",
    r"no schema has been selected": "name a schema with ?schema= in the URL, and grant its role USAGE and CREATE on it",
    r"password authentication failed|no password supplied|role \S+ does not exist|SASL authentication failed": (
        "correct the user and the password in the URL"
    ),
    r"database \S+ does not exist|no such database": "create the database, or correct its name in the URL",
    r"no pg_hba.conf entry": "let this host and role in at the server, which may also ask for sslmode=require",
    r"server does not support SSL": "turn TLS on at the server, or change sslmode in the URL",
    r"root certificate file|certificate verify failed": "name the file of the server's CA with sslrootcert= in the URL",
    r"unsupported startup parameter|dropped the search_path": (
        "remove `options` from the URL; ?schema= names a schema through a pooler too"
    ),
    r"the URL is malformed": "percent-encode any special characters",
}
# A server may speak another language.
_BY_SQLSTATE = {
    "25006": "point the URL at the primary, and see that default_transaction_read_only is off for its role",
    "42501": "grant the URL's role that right",
    "53100": _ROOM,
}


def cure_for(location: Location, reason: str | BaseException) -> str | None:
    """None if the fault may pass by itself."""
    for words, cure in _BY_WORDS.items():
        if match := re.search(words, str(reason)):
            return match.expand(cure)
    if location.path is None:
        return _BY_SQLSTATE.get(getattr(reason, "sqlstate", None) or "")
    if isinstance(reason, OSError) and reason.errno in _NOT_WRITABLE:
        return _WRITABLE
    # SQLite says the same when the process has run out of file handles.
    is_barred = os.path.isdir(location.path) or not can_write(location.path)
    return _WRITABLE if "unable to open database file" in str(reason) and is_barred else None
