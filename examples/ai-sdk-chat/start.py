"""Starts the chat with all that it needs: a pretend model, the gateway, and the server of the notice."""

import argparse
import os
import runpy
import secrets
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from lasthop.testing import ScriptedProvider

HERE = Path(__file__).resolve().parent


def main(port: int) -> None:
    answer = runpy.run_path(str(HERE.parent / "chat" / "pretend_model.py"))["answer"]
    with ExitStack() as stack:
        model, chat = stack.enter_context(ScriptedProvider(answer)), f"http://127.0.0.1:{port}"
        os.environ.setdefault("LASTHOP_CLIENT_TOKEN", secrets.token_urlsafe())

        def start(port: int, *command: str, **variables: str) -> subprocess.Popen[bytes]:
            process = stack.enter_context(subprocess.Popen(command, env=os.environ | variables))
            stack.callback(process.terminate)
            while not is_listening(port):
                if process.poll() is not None:
                    sys.exit(process.returncode)
                time.sleep(0.05)
            return process

        def lasthop(*arguments: str) -> str:
            start(port := free_port(), sys.executable, "-m", "lasthop", *arguments, f"--port={port}")
            return f"http://127.0.0.1:{port}"

        variables = {
            "LASTHOP_GATEWAY_URL": lasthop("gateway", f"--upstream=openai={model.base_url}"),
            "NOTICE_SERVER": lasthop("serve", f"--allow-origin={chat}"),
            "OPENAI_BASE_URL": model.base_url,
            "OPENAI_API_KEY": "none",
            "PORT": str(port),
        }
        server = start(port, "node", str(HERE / "dist" / "server.js"), **variables)
        print(f"\nThe chat: {chat}", flush=True)
        sys.exit(server.wait())


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=3000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        main(parser.parse_args().port)
