"""When a notice was dismissed, which decides whether a later task is linked to the stopped one."""

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0008"
down_revision = "0007"


def upgrade(op: Operations) -> None:
    op.add_column("lasthop_runs", sa.Column("dismissed_at", sa.Double()))
