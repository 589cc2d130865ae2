"""A loopback TCP relay that can fall silent, as a frozen server or a broken network does."""

import socket
import threading
from contextlib import suppress


class Relay:
    def __init__(self, target_port):
        self.flowing = threading.Event()
        self.flowing.set()
        self._target_port = target_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._listener]
        self._forgotten = set()
        self.port = self._listener.getsockname()[1]

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.flowing.set()
        for each in self._sockets:
            with suppress(OSError), each:
                each.shutdown(socket.SHUT_RDWR)

    def forget_connections(self):
        """As a gateway does with idle ones: what is sent on them from now on vanishes."""
        self._forgotten.update(self._sockets)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection(("127.0.0.1", self._target_port))
                self._sockets += [client, server]
                for ends in ((client, server), (server, client)):
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, destination):
        with suppress(OSError):
            while data := source.recv(65536):
                self.flowing.wait()
                if source not in self._forgotten:
                    destination.sendall(data)
            destination.shutdown(socket.SHUT_RDWR)
