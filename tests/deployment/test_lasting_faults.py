"""A fault of the set-up names its cure, since waiting will not end it."""

import os
import shutil
import sys
from pathlib import Path

import pytest

import lasthop
from lasthop._store.db.location import Location
from lasthop._store.store import Store
from tests.support.billing import Billing, attempt
from tests.support.ports import free_port
from tests.support.processes import LASTHOP, cli, finish, write_script
from tests.support.skipping import skip_or_fail_in_ci

on_postgresql = pytest.mark.parametrize("store", ["postgresql"], indirect=True)


def halt_of(url):
    lasthop.init(url, ledger_timeout=60)
    billing = Billing()
    with pytest.raises(lasthop.Halt) as halted, attempt():
        billing.create_bill()
    assert (halted.value.cause, billing.bills) == ("ledger_unavailable", [])
    return str(halted.value)


def as_a_role(store, *grants):
    role = f"role_of_{store.url.rpartition('/')[2]}"
    store.sql(f"CREATE ROLE {role} LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    for grant in grants:
        store.sql(grant.format(role))
    return store.url.replace("test@", f"{role}@")


def without_root_powers(*command):
    """Root would write into any folder."""
    if os.geteuid() == 0 and not shutil.which("setpriv"):
        skip_or_fail_in_ci("setpriv is not installed")
    return [*(["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []), *command]


@on_postgresql
@pytest.mark.unmade_store
def test_a_missing_right_to_create(store, caplog):
    url = as_a_role(store)
    said = halt_of(url)
    assert "USAGE and CREATE on the schema public" in said
    assert "Retry once that is fixed" in said
    assert not lasthop.flush(60)
    assert "stored once that is fixed" in caplog.text
    assert "is back" not in said + caplog.text
    assert "CREATE on the database" in halt_of(f"{url}?schema=new")


@on_postgresql
@pytest.mark.starts_processes
def test_a_missing_right_on_one_table_and_the_workers_schema(store):
    url = as_a_role(store, "GRANT ALL ON ALL TABLES IN SCHEMA public TO {}")
    agents = write_script("import lasthop; lasthop.agent('fleet')(lambda run, wakes: None)")
    (line,) = cli("worker", agents, "--url", url, status=1).stderr.splitlines()
    assert "CREATE on the database" in line
    store.sql(f"REVOKE INSERT ON lasthop_effects FROM {url.split('/')[2].partition('@')[0]}")
    assert "lasthop_effects. To fix it, grant the URL's role SELECT, INSERT" in halt_of(url)
    assert lasthop.flush(60)
    assert "Retry once the store can be written" in cli("why", "--url", url).stdout
    assert "lasthop_effects (INSERT). To fix it" in " ".join(cli("doctor", "--url", url, status=1).stdout.split())


@on_postgresql
def test_a_database_that_only_reads_a_wrong_name_and_a_server_that_is_away(store, postgres):
    assert "point the URL at the primary" in halt_of(f"{store.url}?options=-cdefault_transaction_read_only%3Don")
    assert "create the database" in halt_of(postgres.url("absent"))
    assert "correct the user" in halt_of(store.url.replace("test@", "absent@"))
    assert "Retry when the store is back" in halt_of(f"postgresql://127.0.0.1:{free_port()}/app")


@pytest.mark.starts_processes
def test_a_folder_or_a_file_that_cannot_be_written(tmp_path):
    Path("folder").mkdir(0o500)
    Store(Location.from_url("sqlite:///file.db")).close()
    Path("file.db").chmod(0o400)
    script = write_script(
        """
        import lasthop
        for path in ("folder/.lasthop/lasthop.db", "file.db"):
            lasthop.init(f"sqlite:///{path}", ledger_timeout=60)
            try:
                with lasthop.run("app"):
                    lasthop.tool(effect="write", name="write")(lambda: None)()
            except lasthop.Halt as halt:
                print(halt)
        """
    )
    done = finish(without_root_powers(sys.executable, script))
    assert done.stdout.count("set LASTHOP_URL to a writable place or to PostgreSQL. Retry once that is fixed") == 2
    assert "is back" not in done.stdout + done.stderr
    doctor = without_root_powers(LASTHOP, "doctor", "--json", "--url", "sqlite:///folder/lasthop.db")
    checks = finish(doctor, status=1, env={"XDG_STATE_HOME": str(tmp_path / "folder")}).stdout
    assert "set LASTHOP_URL to a writable place" in checks
    assert "Set LASTHOP_SPOOL_DIR" in checks
