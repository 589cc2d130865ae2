"""The real llama-server, with the model that tools/live/prepare.sh makes, on a free loopback port."""

import os
import subprocess
from pathlib import Path

import httpx2

from tests.support.ports import free_port
from tests.support.processes import eventually
from tests.support.wire import TLS

_ROOT = Path(__file__).parents[2]
_PROGRAM = _ROOT / ".live" / "llama" / "bin" / "llama-server"
_WEIGHTS = _ROOT / ".live" / "model.gguf"
_TEMPLATE = _ROOT / "tools" / "live" / "chat-template.jinja"

MODEL = "smollm2-135m-instruct"
CONTEXT_TOKENS = 2048


def is_prepared():
    return _PROGRAM.exists() and _WEIGHTS.exists()


class LlamaServer:
    def __init__(self, log):
        self._port = free_port()
        self._log = log
        self.url = f"http://127.0.0.1:{self._port}"
        self.base_url = f"{self.url}/v1"

    def __enter__(self):
        options = {
            "--model": _WEIGHTS,
            "--alias": MODEL,
            "--chat-template-file": _TEMPLATE,
            "--host": "127.0.0.1",
            "--port": self._port,
            "--ctx-size": CONTEXT_TOKENS,
            "--parallel": 1,
            # Its threads spin while they wait for each other, so on a busy machine more of them are slower.
            "--threads": max(1, min(4, (os.cpu_count() or 1) // 2)),
            # For requests that do not say: the same reply each time, and no endless one.
            "--temp": 0,
            "--n-predict": 96,
        }
        command = [_PROGRAM, "--jinja", "--offline", *(str(part) for option in options.items() for part in option)]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("LLAMA_")}
        with self._log.open("w") as log:
            self._process = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            eventually(self._is_ready, patience_s=120)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        self._process.kill()
        self._process.wait()

    def _is_ready(self):
        assert self._process.poll() is None, f"llama-server exited:\n{self._log.read_text()}"
        try:
            return httpx2.get(f"{self.url}/health", verify=TLS).status_code == 200
        except httpx2.TransportError:
            return False
