"""Sets up one store with all that works on it, and takes it down again."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from lasthop.testing import ScriptedProvider
from tools.chaos.exporter import INGEST_TOKEN
from tools.chaos.inside.model_loop import script
from tools.chaos.notebook import Notebook
from tools.chaos.relay import naming
from tools.chaos.service import Service
from tools.chaos.stores import ChaosStore, new_store
from tools.chaos.victims import ROLES, Victim

LOST_AFTER_S = 1.0
LEDGER_TIMEOUT_S = 1.0


@dataclass
class Scene:
    store: ChaosStore
    service: Service
    notebook: Notebook
    victims: dict[str, Victim]
    reader_environment: dict[str, str]
    """For a `lasthop` command that reads the store."""


@contextmanager
def new_scene(store_kind: str, folder: Path, seed: str, agent_mode: str) -> Iterator[Scene]:
    with ExitStack() as stack:
        store = stack.enter_context(new_store(store_kind, folder))
        service = stack.enter_context(Service(seed))
        provider = stack.enter_context(ScriptedProvider(script))
        provider._server.handle_error = lambda request, address: None  # a killed client leaves half a request
        notebook = stack.enter_context(Notebook(folder / "notes"))
        shared = {
            "LASTHOP_URL": store.url,
            "LASTHOP_SPOOL_DIR": str(folder / "spool"),
            "LASTHOP_KEEP_DAYS": "36500",  # the traces have a fixed date
            "XDG_STATE_HOME": str(folder / "state"),
        }
        environment = shared | {
            "LASTHOP_LOST_AFTER": str(LOST_AFTER_S),
            "LASTHOP_LEDGER_TIMEOUT": str(LEDGER_TIMEOUT_S),
            "LASTHOP_WRITE_WAIT": "2",
            "LASTHOP_INGEST_TOKEN": INGEST_TOKEN,
            "CHAOS_AGENT_MODE": agent_mode,
            "CHAOS_FOLDER": str(folder),
            "CHAOS_NOTES": str(notebook.path),
            "CHAOS_PROVIDER": provider.base_url,
            "CHAOS_SERVICE": service.url,
        }
        victims = {name: stack.enter_context(Victim(name, seed, environment | naming(name), folder)) for name in ROLES}
        yield Scene(store, service, notebook, victims, shared)
