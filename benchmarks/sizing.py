"""The bytes that PostgreSQL holds for a task of three model turns and two writes."""

import uuid
from pathlib import Path

import lasthop
from benchmarks.databases import durable_postgres, query
from benchmarks.measuring import Target, require_all
from benchmarks.stores import flush_facts
from lasthop._runtime.journal import process
from tests.support import scenes
from tests.support.billing import bill, model

TASKS = 1000
PARTS = {
    "facts": ("facts",),
    "ledger": ("effects", "knowledge"),
    "content": ("tape", "blobs", "effect_contents", "messages"),
}
_SIZES = "SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables"


def run(folder: Path) -> list[Target]:
    with durable_postgres() as server:
        url = server.new_database()
        lasthop.init(url, spool_dir=str(folder))
        flush_facts()
        empty = dict(query(url, _SIZES))
        for _ in range(TASKS):
            scenes.play(model([bill()], [bill("Birch")]), session=str(uuid.uuid4()), task=str(uuid.uuid4()))
        flush_facts()
        process.recorder().connector.open().rollups.rebuild()
        lasthop.init(url, mode="off")
        require_all(
            "writes", arrived=len(query(url, "SELECT 1 FROM lasthop_effects WHERE status = 'done'")), sent=2 * TASKS
        )
        grown = {name.removeprefix("lasthop_"): size - empty[name] for name, size in query(url, _SIZES)}
        [(facts,)] = query(url, "SELECT count(*) FROM lasthop_facts")
    print(f"{facts / TASKS:.1f} facts in a task. With indexes and dead rows:")
    parts = {part: sum(grown.pop(table) for table in tables) for part, tables in PARTS.items()}
    for part, size in {**parts, "runs, rollups and the rest": sum(grown.values())}.items():
        print(f"{part:28} {size / TASKS:6.0f} bytes a task {size / facts:6.0f} a fact")
    return []
