"""How far a session had come when a run was last heard from. It decides which later tasks are linked to the run."""

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0010"
down_revision = "0009"


def upgrade(op: Operations) -> None:
    op.add_column("lasthop_runs", sa.Column("heard_at_number", sa.BigInteger()))
    op.add_column("lasthop_runs", sa.Column("lost_at_number", sa.BigInteger()))
    where = sa.text("lost_at_number IS NOT NULL")
    op.create_index("lasthop_runs_revived", "lasthop_runs", ["session"], sqlite_where=where, postgresql_where=where)
