"""The socket of a command that serves."""

import ipaddress
import socket

from lasthop._cli.output import fail, say


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = (error.strerror or str(error)).partition(" (while")[0]
        fail(f"Cannot listen on {host}:{port}: {reason}. Choose another with --port or --host.")
    # Connections inherit this. asyncio would set it only on a socket of its own making.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def name_of(listener: socket.socket, host: str) -> str:
    """As a URL has it."""
    is_everywhere = ipaddress.ip_address(listener.getsockname()[0]).is_unspecified
    return "127.0.0.1" if is_everywhere else f"[{host}]" if ":" in host else host.lower()


def warn_if_exposed(listener: socket.socket) -> None:
    if not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
        say(("Other machines can reach this server, and it speaks plain HTTP. Put TLS in front of it.", "yellow"))
