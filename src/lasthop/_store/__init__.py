"""The schema, its migrations and all SQL, for SQLite and PostgreSQL.

`location`, `files` and `fork_gate` import no database library, so the caller's path may use them.
"""
