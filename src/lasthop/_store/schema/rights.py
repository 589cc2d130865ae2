"""Finds a missing right before a write does."""

import sqlalchemy as sa

from lasthop._store.db.location import Location
from lasthop._store.db.outages import unusable

# Only a migration changes the tables of versions.
_LACKING = sa.text(
    "SELECT relname, right_ FROM pg_class, unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) AS right_ "
    "WHERE relkind = 'r' AND relname ~ '^lasthop_' AND relname !~ 'version$' AND pg_table_is_visible(oid) "
    "AND NOT has_table_privilege(oid, right_) ORDER BY 1, 2 LIMIT 1"
)


def check_rights(location: Location, connection: sa.Connection) -> None:
    if location.path is None and (lacking := connection.execute(_LACKING).first()):
        raise unusable(location, f"permission denied for table {lacking[0]} ({lacking[1]})")
