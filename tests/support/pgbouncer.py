"""A throwaway PgBouncer in transaction mode, with its default settings, in front of a test's PostgreSQL."""

import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.ports import free_port
from tests.support.postgres import unprivileged_owner_of
from tests.support.processes import eventually
from tests.support.skipping import skip_or_fail_in_ci

_SETTINGS = """
[databases]
* = host=127.0.0.1 port={server_port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = trust
auth_file = users.txt
pool_mode = transaction
default_pool_size = {size}
server_round_robin = 1
logfile = log
log_connections = 0
log_disconnections = 0
{more}
"""


@contextmanager
def pooled(postgres, url, size=2, more="", port=None):
    """The URL of the same database through a pool of `size` connections, which take turns."""
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    if program is None:
        skip_or_fail_in_ci("PgBouncer is not installed")
    port = port or free_port()
    with tempfile.TemporaryDirectory(prefix="lasthop-pool-") as folder:
        Path(folder, "users.txt").write_text('"test" ""\n')
        Path(folder, "pool.ini").write_text(
            _SETTINGS.format(server_port=postgres.port, port=port, size=size, more=more)
        )
        with subprocess.Popen([program, "--quiet", "pool.ini"], cwd=folder, **unprivileged_owner_of(folder)) as pooler:
            try:
                eventually(lambda: pooler.poll() is not None or _listens(port))
                assert pooler.poll() is None, Path(folder, "log").read_text()
                yield url.replace(f":{postgres.port}/", f":{port}/")
            finally:
                pooler.kill()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
