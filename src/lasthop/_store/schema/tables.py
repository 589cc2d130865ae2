"""The tables as they are today. Any change here needs a migration; a test compares the two."""

import sqlalchemy as sa

REVISION = "0010"
VERSION_TABLE = "lasthop_version"

metadata = sa.MetaData()
# A query must repeat these word for word, or SQLite does not use their partial indexes.
REVIVED = sa.text("lost_at_number IS NOT NULL")
UNFINISHED_ROOTS = sa.text("state <> 'finished' AND parent_id IS NULL")
UNDECIDED = sa.text("status IN ('in_flight', 'in_doubt', 'refused')")
PENDING = sa.text("task IS NULL")
IDLE_TRACES = sa.text("idle_since IS NOT NULL")
OPEN_TASKS = sa.text("state IN ('queued', 'running')")
PROCESSED = sa.text("task IS NOT NULL")
UNFOLDED = sa.text("is_folded IS NULL")
UNSWEPT = sa.text("is_swept IS NULL")
UNSWEPT_WRITES = sa.text(f"{UNSWEPT} AND {UNDECIDED}")


def _index_where(condition: sa.TextClause | str, name: str, *columns: str) -> sa.Index:
    where = sa.text(condition) if isinstance(condition, str) else condition
    return sa.Index(name, *columns, sqlite_where=where, postgresql_where=where)


settings = sa.Table(
    "lasthop_settings",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, nullable=False),
)

# Run numbers by series, and attempts by task. They outlive the runs, so that numbers only rise.
counters = sa.Table(
    "lasthop_counters",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.BigInteger, nullable=False),
)

runs = sa.Table(
    "lasthop_runs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("header", sa.Text, nullable=False),
    sa.Column("task_key", sa.Text, nullable=False),
    sa.Column("agent", sa.Text, nullable=False),
    sa.Column("session", sa.Text),
    sa.Column("task", sa.Text),
    sa.Column("parent_id", sa.Text),
    sa.Column("number", sa.BigInteger, nullable=False),
    sa.Column("attempt", sa.BigInteger),
    sa.Column("started_at", sa.Double, nullable=False),
    sa.Column("opened_at", sa.Double, nullable=False),  # the start on the store's clock, as the heartbeat is
    sa.Column("heartbeat_at", sa.Double, nullable=False),
    sa.Column("lost_after", sa.Double, nullable=False),
    # The number of its session's latest run: when it was last heard from before its end, and before it first read lost.
    sa.Column("heard_at_number", sa.BigInteger),
    sa.Column("lost_at_number", sa.BigInteger),  # set only if it was heard from again
    sa.Column("forgotten_at", sa.Double),
    sa.Column("dismissed_as", sa.Text),  # the state in which its notice was dismissed
    sa.Column("dismissed_at", sa.Double),
    sa.Column("retry_granted_at", sa.Double),
    sa.Column("source", sa.Text),  # only for an imported run
    # From here on, a cache of the reducer's answer that serves filters.
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("blocker", sa.Text),
    sa.Column("cause", sa.Text),
    sa.Column("ended_at", sa.Double),
    sa.Column("has_rejection", sa.Boolean),
    sa.Column("spend", sa.Text),  # by served model, once the run has ended
    sa.Column("is_folded", sa.Boolean),  # whatever changes the run's part in the rollups clears it
    sa.Column("is_swept", sa.Boolean),  # its events and findings are stored; a new fact after its end clears it
    sa.Index("lasthop_runs_by_start", "started_at", "id"),
    sa.Index("lasthop_runs_by_task", "task_key"),
    sa.Index("lasthop_runs_by_session", "session", "number"),
    sa.Index("lasthop_runs_by_agent", "agent", "started_at"),
    sa.Index("lasthop_runs_by_state", "state", "started_at"),
    sa.Index("lasthop_runs_by_number", "number", "agent", "started_at"),
    _index_where("task IS NOT NULL", "lasthop_runs_by_task_name", "task", "started_at"),
    _index_where("cause IS NOT NULL", "lasthop_runs_by_cause", "cause", "started_at"),
    _index_where("blocker IS NOT NULL", "lasthop_runs_by_blocker", "blocker", "started_at"),
    _index_where(UNFINISHED_ROOTS, "lasthop_runs_unfinished", "session", "number"),
    _index_where(REVIVED, "lasthop_runs_revived", "session"),
    _index_where(UNFOLDED, "lasthop_runs_unfolded", "state"),
    _index_where(UNSWEPT, "lasthop_runs_unswept", "state", "started_at"),
)

# The latest Stop of each session. It is a time, not a list of runs, so that it reaches runs that are not stored yet.
cancellations = sa.Table(
    "lasthop_cancellations",
    metadata,
    sa.Column("session", sa.Text, primary_key=True),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("by", sa.Text, nullable=False),
)

tags = sa.Table(
    "lasthop_tags",
    metadata,
    sa.Column("run_id", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, nullable=False),
    sa.Column("started_at", sa.Double),  # its run's
    sa.Index("lasthop_tags_by_start", "name", "value", "started_at", "run_id"),
    sqlite_with_rowid=False,
)

facts = sa.Table(
    "lasthop_facts",
    metadata,
    sa.Column("run_id", sa.Text, primary_key=True),
    sa.Column("seq", sa.BigInteger, primary_key=True),
    sa.Column("correlation_id", sa.Text, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    sqlite_with_rowid=False,
)

messages = sa.Table(
    "lasthop_messages",
    metadata,
    sa.Column("run_id", sa.Text, primary_key=True),
    sa.Column("seq", sa.BigInteger, primary_key=True),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("shareable", sa.Text, nullable=False),
    sa.Column("expires_at", sa.Double, nullable=False),
    sa.Index("lasthop_messages_by_expiry", "expires_at"),
)

losses = sa.Table(
    "lasthop_losses",
    metadata,
    sa.Column("batch_id", sa.Text, primary_key=True),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("count", sa.BigInteger, nullable=False),
)

effects = sa.Table(
    "lasthop_effects",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("task_key", sa.Text, nullable=False),
    sa.Column("run_id", sa.Text, nullable=False),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("started_at", sa.Double, nullable=False),
    sa.Column("holds_session", sa.Text),  # only while it is unsettled
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("is_swept", sa.Boolean),  # each change clears it
    sa.Index("lasthop_effects_by_task", "task_key", "revision"),
    _index_where("holds_session IS NOT NULL", "lasthop_effects_by_held_session", "holds_session"),
    _index_where(UNDECIDED, "lasthop_effects_undecided", "status", "started_at"),
    _index_where(UNSWEPT_WRITES, "lasthop_effects_unswept", "status", "started_at"),
    sqlite_with_rowid=False,
)

effect_contents = sa.Table(
    "lasthop_effect_contents",
    metadata,
    sa.Column("effect_id", sa.Text, primary_key=True),
    sa.Column("summary", sa.Text),
    sa.Column("arguments", sa.LargeBinary, nullable=False),
    sa.Column("result", sa.LargeBinary),
    sa.Column("expires_at", sa.Double, nullable=False),
    sa.Index("lasthop_effect_contents_by_expiry", "expires_at"),
)

knowledge = sa.Table(
    "lasthop_knowledge",
    metadata,
    sa.Column("task_key", sa.Text, primary_key=True),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
    sqlite_with_rowid=False,
)

tape = sa.Table(
    "lasthop_tape",
    metadata,
    sa.Column("run_id", sa.Text, primary_key=True),
    sa.Column("seq", sa.BigInteger, primary_key=True),
    sa.Column("is_whole", sa.Boolean, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("expires_at", sa.Double, nullable=False),
    sa.Index("lasthop_tape_by_expiry", "expires_at"),
    sqlite_with_rowid=False,
)

blobs = sa.Table(
    "lasthop_blobs",
    metadata,
    sa.Column("conversation", sa.Text, primary_key=True),
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("is_compressed", sa.Boolean, nullable=False),
    sa.Column("expires_at", sa.Double, nullable=False),
    sa.Column("body", sa.LargeBinary, nullable=False),
    sa.Index("lasthop_blobs_by_expiry", "expires_at"),
)

tape_reads = sa.Table(
    "lasthop_tape_reads",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("run_id", sa.Text, nullable=False),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("reader", sa.Text, nullable=False),
    sa.Column("purpose", sa.Text, nullable=False),
    sa.Column("is_verified", sa.Boolean),
    sa.Index("lasthop_tape_reads_by_run", "run_id"),
)

investigations = sa.Table(
    "lasthop_investigations",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("title", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("source", sa.Text, nullable=False),
    sa.Column("query", sa.Text, nullable=False),
    sa.Column("is_truncated", sa.Boolean, nullable=False),
    sa.Column("created_by", sa.Text, nullable=False),
    sa.Column("created_at", sa.Text, nullable=False),
)

evidence = sa.Table(
    "lasthop_evidence",
    metadata,
    sa.Column("investigation_id", sa.Text, primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("session", sa.Text),
    sa.Column("facts", sa.Text, nullable=False),
    sa.Column("content", sa.Text),
    sa.Column("run_id", sa.Text),
    sa.Column("task", sa.Text),
    sa.Column("error_id", sa.Text),
    sa.Column("fingerprint", sa.Text),
    sa.Index("lasthop_evidence_by_session", "session"),
    sa.Index("lasthop_evidence_by_subject", "run_id", "task", "error_id", "fingerprint", "investigation_id"),
)

notes = sa.Table(
    "lasthop_notes",
    metadata,
    sa.Column("investigation_id", sa.Text, primary_key=True),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("by", sa.Text, nullable=False),
    sa.Column("at", sa.Text, nullable=False),
    sa.Column("withdrawn_by", sa.Text),
    sa.Column("withdrawn_at", sa.Text),
    sa.Column("withdrawn_because", sa.Text),
)

meters = sa.Table(
    "lasthop_meters",
    metadata,
    sa.Column("task_key", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.Double, nullable=False),
    sa.Column("breach", sa.Text),  # only in the row that says that a run was halted
    sqlite_with_rowid=False,
)

pins = sa.Table(
    "lasthop_pins",
    metadata,
    sa.Column("conversation", sa.Text, primary_key=True),
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("text", sa.Text),
    sa.Column("at", sa.Double, nullable=False),
)

judgements = sa.Table(
    "lasthop_judgements",
    metadata,
    sa.Column("run_id", sa.Text, primary_key=True),
    sa.Column("evaluator", sa.Text, primary_key=True),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("ok", sa.Boolean),
    sa.Column("score", sa.Double),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("is_folded", sa.Boolean),
    _index_where(UNFOLDED, "lasthop_judgements_unfolded", "at"),
    sqlite_with_rowid=False,
)

receipts = sa.Table(
    "lasthop_receipts",
    metadata,
    sa.Column("task_key", sa.Text, primary_key=True),
    sa.Column("revision", sa.Text, primary_key=True),
    sa.Column("step", sa.Text, primary_key=True),
    sa.Column("at", sa.Double, nullable=False),
    sqlite_with_rowid=False,
)

agents = sa.Table(
    "lasthop_agents",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("timer_session", sa.Text),
    sa.Column("next_tick_at", sa.Double),
    sa.Column("last_tick_at", sa.Double),
)

wakes = sa.Table(
    "lasthop_wakes",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("agent", sa.Text, nullable=False),
    sa.Column("session", sa.Text, nullable=False),
    sa.Column("priority", sa.Text, nullable=False),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("key", sa.Text),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("task", sa.Text),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("has_data", sa.Boolean, nullable=False),
    sa.Column("data", sa.Text),
    sa.Column("expires_at", sa.Double, nullable=False),
    sa.Index("lasthop_wakes_by_key", "session", "agent", "key", unique=True),
    sa.Index("lasthop_wakes_by_task", "task", "at"),
    _index_where(PENDING, "lasthop_wakes_pending", "session", "at"),
    _index_where(PROCESSED, "lasthop_wakes_processed", "at"),
)

# Of the processed wakes.
wake_counts = sa.Table(
    "lasthop_wake_counts",
    metadata,
    sa.Column("agent", sa.Text, primary_key=True),
    sa.Column("session", sa.Text, primary_key=True),
    sa.Column("wakes", sa.BigInteger, nullable=False),
    sa.Column("latest_at", sa.Double, nullable=False),
    sa.Index("lasthop_wake_counts_by_time", "agent", "latest_at"),
    sqlite_with_rowid=False,
)

agent_tasks = sa.Table(
    "lasthop_agent_tasks",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("agent", sa.Text, nullable=False),
    sa.Column("session", sa.Text, nullable=False),
    sa.Column("is_reset", sa.Boolean, nullable=False),
    sa.Column("epoch", sa.BigInteger, nullable=False),
    sa.Column("wakes", sa.Integer, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("forgiven", sa.Integer, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("due_at", sa.Double, nullable=False),
    sa.Column("started_at", sa.Double),
    sa.Column("ended_at", sa.Double),
    sa.Column("worker", sa.Text),
    sa.Column("claim", sa.Text),  # only while that attempt may write
    sa.Column("run_id", sa.Text),
    sa.Column("cause", sa.Text),
    sa.Column("diagnosis", sa.Text),
    # The debounce windows that its latest start opened.
    sa.Column("is_for_human", sa.Boolean, nullable=False),
    sa.Column("is_for_state", sa.Boolean, nullable=False),
    sa.Index("lasthop_agent_tasks_by_session", "session", "started_at"),
    sa.Index("lasthop_agent_tasks_by_state", "state", "ended_at"),
    _index_where(OPEN_TASKS, "lasthop_agent_tasks_open", "session", "state"),
)

workers = sa.Table(
    "lasthop_workers",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
)

# They are never pruned, so that epochs only rise.
resets = sa.Table(
    "lasthop_resets",
    metadata,
    sa.Column("session", sa.Text, primary_key=True),
    sa.Column("epoch", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("at", sa.Double, nullable=False),
)

traces = sa.Table(
    "lasthop_traces",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),  # its run's too
    sa.Column("import_id", sa.Text),  # of the latest import that met it
    sa.Column("idle_since", sa.Double),  # only while it shows no agent, and so is no run
    sa.Column("body", sa.Text, nullable=False),
    _index_where("import_id IS NOT NULL", "lasthop_traces_by_import", "import_id", "id"),
    _index_where(IDLE_TRACES, "lasthop_traces_idle", "idle_since"),
)

# What each task has added to the two rollups below, so that it can be taken out again.
folded_tasks = sa.Table(
    "lasthop_folded_tasks",
    metadata,
    sa.Column("task_key", sa.Text, primary_key=True),
    sa.Column("alive_until", sa.Double),  # when the last of its running runs falls silent, by that run's own limit
    sa.Column("body", sa.Text, nullable=False),
    _index_where("alive_until IS NOT NULL", "lasthop_folded_tasks_running", "alive_until"),
    sqlite_with_rowid=False,
)

# Bucket n starts at n * step_s. An empty blocker or cause is none.
run_counts = sa.Table(
    "lasthop_run_counts",
    metadata,
    sa.Column("step_s", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("bucket", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("agent", sa.Text, primary_key=True),
    sa.Column("state", sa.Text, primary_key=True),
    sa.Column("blocker", sa.Text, primary_key=True),
    sa.Column("cause", sa.Text, primary_key=True),
    sa.Column("runs", sa.BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

cost_sheets = sa.Table(
    "lasthop_cost_sheets",
    metadata,
    sa.Column("day", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("agent", sa.Text, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
    sqlite_with_rowid=False,
)

# What sweeps have found in each run, for filters and counts.
findings = sa.Table(
    "lasthop_findings",
    metadata,
    sa.Column("run_id", sa.Text, primary_key=True),
    sa.Column("code", sa.Text, primary_key=True),
    sa.Column("agent", sa.Text, nullable=False),
    sa.Column("started_at", sa.Double, nullable=False),
    sa.Index("lasthop_findings_by_code", "code", "started_at", "run_id"),
    sa.Index("lasthop_findings_by_start", "started_at"),
    sqlite_with_rowid=False,
)

sweeps = sa.Table(
    "lasthop_sweeps",
    metadata,
    sa.Column("process", sa.Text, primary_key=True),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("error", sa.Text),
)

events = sa.Table(
    "lasthop_events",
    metadata,
    sa.Column("position", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("id", sa.Text, nullable=False),
    sa.Column("type", sa.Text, nullable=False),
    sa.Column("agent", sa.Text),
    sa.Column("added_at", sa.Double, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    sa.Index("lasthop_events_by_id", "id", unique=True),
    sa.Index("lasthop_events_by_type", "type", "position"),
    sa.Index("lasthop_events_by_time", "added_at"),
)

destinations = sa.Table(
    "lasthop_destinations",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),  # a keyed digest, since its address may be a secret
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("position", sa.BigInteger, nullable=False),
    sa.Column("gatherings", sa.Text, nullable=False),
    sa.Column("seen_at", sa.Double, nullable=False),
    sa.Column("delivered_at", sa.Double),
    sa.Column("failing_since", sa.Double),
    sa.Column("error", sa.Text),
)

# The alerts that have not been delivered.
deliveries = sa.Table(
    "lasthop_deliveries",
    metadata,
    sa.Column("destination", sa.Text, primary_key=True),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("due_at", sa.Double),  # for a claimed one, when its claim lapses; none once it is given up
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("is_claimed", sa.Boolean, nullable=False),
    sa.Index("lasthop_deliveries_by_due", "destination", "due_at"),
)

tokens = sa.Table(
    "lasthop_tokens",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("created_by", sa.Text, nullable=False),
    sa.Column("created_at", sa.Text, nullable=False),
    sa.Index("lasthop_tokens_by_name", "name", unique=True),
)

sign_ins = sa.Table(
    "lasthop_sign_ins",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("role", sa.Text),  # none once it has ended
    sa.Column("token", sa.Text),  # the digest of the API token with which it was made
    sa.Column("expires_at", sa.Double, nullable=False),
)
