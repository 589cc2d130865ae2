"""A second host: a network namespace with a name of its own, and a cable to the database that can be cut."""

import ctypes
import os
import shutil
import socket
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from tests.support import isolation

# From a range for documentation. They exist only in the two namespaces, and the machine's own network is not touched.
_ADDRESSES = {"database": "192.0.2.1", "host": "192.0.2.2"}
_DATABASES_MAC = "02:00:00:00:00:01"
_CLONE_NEWNET, _CLONE_NEWUTS = 0x40000000, 0x04000000


def can_be_made() -> bool:
    may_unshare = shutil.which("unshare") and subprocess.run(["unshare", "--net", "true"], capture_output=True)
    return bool(shutil.which("ip") and may_unshare and may_unshare.returncode == 0)


class FarHost:
    def __init__(self) -> None:
        self.namespace, self._database = (f"lasthop-{end}-{os.getpid()}" for end in ("host", "database"))

    def listener_on_its_loopback(self, port: int) -> socket.socket:
        return _listen_in(self.namespace, "127.0.0.1", port)

    def listener_behind_its_cable(self) -> socket.socket:
        return _listen_in(self._database, _ADDRESSES["database"], 5432)

    @contextmanager
    def cut_off(self) -> Iterator[None]:
        """Packets vanish, and neither end is told."""
        self._databases_address("del")
        try:
            yield
        finally:
            self._databases_address("add")

    def _databases_address(self, verb: str) -> None:
        _ip(f"-n {self._database} address {verb} {_ADDRESSES['database']}/30 dev cable")

    def _connect(self) -> None:
        _ip(
            f"-n {self._database} link add cable address {_DATABASES_MAC} "
            f"type veth peer name cable netns {self.namespace}"
        )
        _ip(f"-n {self.namespace} address add {_ADDRESSES['host']}/30 dev cable")
        self._databases_address("add")
        for namespace, link in ((self._database, "cable"), (self.namespace, "cable"), (self.namespace, "lo")):
            _ip(f"-n {namespace} link set {link} up")
        # Else a failed ARP request would tell the host that it is cut off.
        _ip(f"-n {self.namespace} neighbour add {_ADDRESSES['database']} lladdr {_DATABASES_MAC} dev cable")


@contextmanager
def new_far_host() -> Iterator[FarHost]:
    host = FarHost()
    with ExitStack() as stack:
        for namespace in (host.namespace, host._database):
            _ip(f"netns add {namespace}")
            stack.callback(_ip, f"netns delete {namespace}")
        host._connect()
        yield host


def move_to(namespace: str) -> None:
    """For a process that has no other thread yet."""
    _enter(namespace)
    _check(ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWUTS))
    socket.sethostname("far-host")
    isolation.own_addresses.add(_ADDRESSES["database"])


def _listen_in(namespace: str, address: str, port: int) -> socket.socket:
    with ThreadPoolExecutor(1, initializer=_enter, initargs=(namespace,)) as inside:
        return inside.submit(socket.create_server, (address, port)).result()


def _enter(namespace: str) -> None:
    with open(f"/run/netns/{namespace}") as file:
        _check(ctypes.CDLL(None, use_errno=True).setns(file.fileno(), _CLONE_NEWNET))


def _check(status: int) -> None:
    if status:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _ip(command: str) -> None:
    subprocess.run(["ip", *command.split()], check=True)
