"""What each task has used of its limits. One lock for each task makes the counts exact over all processes."""

import msgspec
import sqlalchemy as sa

from lasthop._facts.limits import Breach
from lasthop._rules.limits import Charge, Charged, judged
from lasthop._store.db.database import Compiled, Database
from lasthop._store.schema.area import Area
from lasthop._store.schema.tables import meters

_READ = sa.select(meters).where(meters.c.task_key == sa.bindparam("task_key"), meters.c.name.in_(sa.bindparam("names")))


class Meters(Area):
    def charge(self, wanted: Charge, timeout: float) -> Charged:
        halts = [f"halted {owner}" for owner in wanted.owners]
        names = [*halts, *wanted.used, *(demand.meter for demand in wanted.demands if demand.meter)]
        add = self._database.compiled(_add)
        with self._database.write(timeout) as connection:
            self._database.lock(connection, [f"meters:{wanted.task_key}"])
            rows = connection.execute(_READ, {"task_key": wanted.task_key, "names": names}).all()
            totals = dict.fromkeys(names, 0.0) | {row.name: row.value for row in rows}
            totals.update((name, totals[name] + amount) for name, amount in wanted.used.items())
            halted_by = next((msgspec.json.decode(row.breach, type=Breach) for row in rows if row.breach), None)
            breaches, added = ([], {}) if halted_by else judged(wanted.demands, totals)
            changes: list[tuple[str, float, str | None]] = [
                (name, amount, None) for name, amount in wanted.used.items()
            ]
            if breaches and wanted.is_enforced:
                changes.append((f"halted {breaches[0].owner}", 1, msgspec.json.encode(breaches[0]).decode()))
            else:
                changes += [(name, amount, None) for name, amount in added.items()]
                totals.update((name, totals[name] + amount) for name, amount in added.items())
            for name, value, breach in changes:
                self._database.run(
                    connection, add, {"task_key": wanted.task_key, "name": name, "value": value, "breach": breach}
                )
        return Charged(totals, breaches, halted_by)


def _add(database: Database) -> Compiled:
    insert = database.insert(meters)
    more = {"value": meters.c.value + insert.excluded.value}
    return database.compile(insert.on_conflict_do_update(index_elements=["task_key", "name"], set_=more))
