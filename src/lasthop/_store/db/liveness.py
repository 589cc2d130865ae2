"""Whether a process is known to be dead. A missed heartbeat is no proof of that; only its own host can tell."""

import functools
import os
import socket


@functools.cache
def _host() -> str:
    """Two containers may share a name and a kernel, and still number their processes apart."""
    try:
        with open("/proc/sys/kernel/random/boot_id") as boot:
            return f"{socket.gethostname()}/{boot.read().strip()}/{os.readlink('/proc/self/ns/pid')}"
    except OSError:
        return socket.gethostname()


def _status(pid: int) -> tuple[str, str] | None:
    """The state and the start time, where /proc tells them."""
    try:
        with open(f"/proc/{pid}/stat", errors="replace") as stat:
            fields = stat.read().rpartition(")")[2].split()
        return fields[0], fields[19]
    except (OSError, IndexError):
        return None


@functools.cache
def process_name(pid: int) -> str:
    return f"{_host()} {pid} {(_status(pid) or ('', '-'))[1]}"


def is_dead(process: str) -> bool:
    host, _, rest = process.partition(" ")
    # On Windows, signal 0 is Ctrl-C.
    if host != _host() or os.name != "posix":
        return False
    pid, _, started = rest.partition(" ")
    if status := _status(int(pid)):
        return status[0] in "ZX" or status[1] != started
    try:
        os.kill(int(pid), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
