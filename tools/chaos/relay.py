"""Relays TCP connections to loopback ports. It can lose PostgreSQL's reply to one victim's commit."""

import re
import socket
import threading
import time
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Self

_VICTIM = re.compile(rb"chaos\.victim=([\w-]+)")
# The server's CommandComplete messages.
_COMPLETED = re.compile(rb"C\0\0\0.(BEGIN|COMMIT|INSERT 0 [1-9]\d*)\0", re.DOTALL)


def naming(victim: str) -> dict[str, str]:
    """The environment that makes a victim's connections tell the relay whose they are."""
    return {"PGOPTIONS": f"-c chaos.victim={victim}"}


class LossyRelay:
    def __init__(self) -> None:
        self._listeners: list[socket.socket] = []
        self._traps: dict[str, Future[float]] = {}
        self._owners: dict[socket.socket, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for listener in self._listeners:
            with suppress(OSError), listener:
                listener.shutdown(socket.SHUT_RDWR)

    def forward(self, port: int, listener: socket.socket | None = None) -> str:
        """Gives the address at which that port can now be reached."""
        listener = listener or socket.create_server(("127.0.0.1", 0))
        self._listeners.append(listener)
        threading.Thread(target=self._accept, args=(listener, port), daemon=True).start()
        return "{}:{}".format(*listener.getsockname())

    def lose_next_commit_reply(self, victim: str, patience_s: float) -> float | None:
        """When the server committed new rows, and the connection was cut in place of its saying so."""
        sprung = self._traps[victim] = Future()
        wait([sprung], patience_s)
        return None if self._traps.pop(victim, None) else sprung.result()

    def _accept(self, listener: socket.socket, port: int) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(listener.accept()[0], port), daemon=True).start()

    def _serve(self, client: socket.socket, port: int) -> None:
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", port)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            requests = threading.Thread(target=self._pass_requests, args=(client, server), daemon=True)
            requests.start()
            self._pass_replies(server, client)
            requests.join()
        self._owners.pop(client, None)

    def _pass_requests(self, client: socket.socket, server: socket.socket) -> None:
        with suppress(OSError):
            while data := client.recv(65536):
                if client not in self._owners and (named := _VICTIM.search(data)):
                    self._owners[client] = named[1].decode()
                server.sendall(data)
        with suppress(OSError):
            server.shutdown(socket.SHUT_WR)

    def _pass_replies(self, server: socket.socket, client: socket.socket) -> None:
        has_inserted = False
        with suppress(OSError):
            while data := server.recv(65536):
                has_committed = False
                for command in _COMPLETED.findall(data):
                    has_committed |= has_inserted and command == b"COMMIT"
                    has_inserted = command.startswith(b"INSERT")
                if has_committed and (trap := self._traps.pop(self._owners.get(client, ""), None)):
                    trap.set_result(time.monotonic())
                    break
                client.sendall(data)
        with suppress(OSError):
            client.shutdown(socket.SHUT_RDWR)
