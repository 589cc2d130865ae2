"""The real `lasthop` command, in a process whose peak memory is known."""

import http.client
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from benchmarks.measuring import VoidResult

TOKEN = "the-benchmarks-token"


def start(store: Path | str, *arguments: str) -> subprocess.Popen:
    url = f"sqlite:///{store}" if isinstance(store, Path) else store
    settings = {"LASTHOP_URL": url, "LASTHOP_ADMIN_TOKEN": TOKEN, "LASTHOP_INGEST_TOKEN": TOKEN}
    command = [sys.executable, "-u", "-m", "lasthop", *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | settings)


def peak_mb(process: subprocess.Popen) -> float:
    """So far. A child's `ru_maxrss` would start from this process's own."""
    found = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())
    return int(found[1]) / 1000 if found else 0


def finish(process: subprocess.Popen) -> tuple[str, float]:
    """Its output, which must be short, and its peak memory."""
    peak = 0.0
    while process.poll() is None:
        peak = max(peak, peak_mb(process))
        time.sleep(0.02)
    if process.returncode:
        raise VoidResult(f"`lasthop {process.args[4]}` ended with status {process.returncode}.")
    return process.communicate()[0], peak


class Client:
    def __init__(self, server: subprocess.Popen) -> None:
        self.server = server
        port = next(found[1] for line in server.stdout if (found := re.search(r"127\.0\.0\.1:(\d+)/v1", line)))
        self._connection = http.client.HTTPConnection("127.0.0.1", int(port), timeout=120)

    def ask(self, path: str, body: bytes | None = None, *, status: int = 200) -> bytes:
        headers = {"authorization": f"Bearer {TOKEN}", "content-type": "application/x-protobuf"}
        self._connection.request("GET" if body is None else "POST", path, body, headers)
        response = self._connection.getresponse()
        if response.status != status:
            raise VoidResult(f"{path} answered {response.status}.")
        return response.read()

    def redirect_of(self, path: str) -> str:
        self._connection.request("GET", path, headers={"authorization": f"Bearer {TOKEN}"})
        response = self._connection.getresponse()
        response.read()
        if not (place := response.getheader("location")):
            raise VoidResult(f"{path} answered {response.status}.")
        return place

    def close(self) -> None:
        """The next request connects again. The server drops a connection that has been idle."""
        self._connection.close()


@contextmanager
def serving(store: Path | str) -> Iterator[Client]:
    with start(store, "serve", "--port", "0") as server:
        try:
            with closing(Client(server)) as client:
                yield client
        finally:
            server.terminate()
