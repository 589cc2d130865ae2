"""A throwaway PostgreSQL server on a free loopback port."""

import glob
import itertools
import os
import pwd
import shutil
import subprocess
import tempfile

import psycopg

from tests.support.ports import free_port


def find_binaries():
    debian = sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"), key=lambda path: float(path.split("/")[4]))
    initdb = debian[-1] if debian else shutil.which("initdb")
    return initdb and os.path.dirname(initdb)


def unprivileged_owner_of(folder):
    """What `subprocess` needs to start a server that refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


class Postgres:
    def __init__(self, binaries):
        self.port = free_port()
        self.binaries = binaries
        self._folder = tempfile.mkdtemp(prefix="lasthop-pg-")
        self._names = (f"test_{number}" for number in itertools.count())
        self._as_user = unprivileged_owner_of(self._folder)
        self._run("initdb", "--username=test", "--auth=trust", "--no-sync", "--encoding=UTF8", "--locale=C")

    def start(self, fsync=False, options=""):
        options += f" -p {self.port} -h 127.0.0.1 -k {self._folder} -c max_connections=200 -c fsync={fsync}"
        self._run("pg_ctl", "start", "--wait", "--log", f"{self._folder}/log", "-o", options)

    def stop(self, mode="fast"):
        self._run("pg_ctl", "stop", "--wait", "--mode", mode)

    def become_a_copy_of(self, primary):
        """While it is stopped. It then starts as a standby."""
        shutil.rmtree(f"{self._folder}/data")
        source = f"--dbname={primary.url('postgres')}"
        self._run("pg_basebackup", source, "--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest")

    def dump(self, url):
        return subprocess.check_output([f"{self.binaries}/pg_dump", "--inserts", "--no-owner", url], text=True)

    def promote(self):
        self._run("pg_ctl", "promote", "--wait")

    def destroy(self):
        if os.path.exists(f"{self._folder}/data/postmaster.pid"):
            self.stop("immediate")
        shutil.rmtree(self._folder)

    def url(self, database):
        return f"postgresql://test@127.0.0.1:{self.port}/{database}"

    def new_database(self, like=None, encoding=None):
        """`like` is the URL of a database to copy."""
        name = next(self._names)
        template = f"TEMPLATE {like.rpartition('/')[2]}" if like else ""
        self._execute(
            f"CREATE DATABASE {name} " + (f"TEMPLATE template0 ENCODING {encoding}" if encoding else template)
        )
        return self.url(name)

    def drop_database(self, url):
        self._execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def _execute(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def _run(self, program, *arguments):
        command = [os.path.join(self.binaries, program), "-D", f"{self._folder}/data", *arguments]
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, **self._as_user)
        if done.returncode:
            raise RuntimeError(f"{program} failed: {done.stdout}{done.stderr}")
