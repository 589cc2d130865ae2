"""Sets up one store with all that works on it, and takes it down again."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from lasthop.testing import ScriptedProvider
from tests.support.gateways import CLIENT_TOKEN
from tests.support.receivers import Receiver, receiving
from tools.chaos.exporter import INGEST_TOKEN
from tools.chaos.far_host import FarHost, new_far_host
from tools.chaos.inside.model_loops import script
from tools.chaos.notebook import Notebook
from tools.chaos.notes import note
from tools.chaos.relay import LossyRelay, naming
from tools.chaos.service import Service
from tools.chaos.stores import ChaosStore, new_store, url_through
from tools.chaos.victims import ON_THE_FAR_HOST, ROLES, Victim

LOST_AFTER_S = 1.0
LEDGER_TIMEOUT_S = 1.0
ALERT_TYPES = ("decision.needed", "dead_letter.added")


@dataclass
class Scene:
    store: ChaosStore
    relay: LossyRelay
    far_host: FarHost | None
    service: Service
    receiver: Receiver
    notebook: Notebook
    victims: dict[str, Victim]
    reader_environment: dict[str, str]
    """For a `lasthop` command that reads the store."""

    def report_a_hang(self, what: str) -> None:
        note("broke", what=f"{what}; the logs have every process's stacks")
        for victim in self.victims.values():
            if victim.is_up:
                victim.life.log_stacks()


@contextmanager
def new_scene(store_kind: str, folder: Path, seed: str, agent_mode: str, has_far_host: bool) -> Iterator[Scene]:
    with ExitStack() as stack:
        relay = stack.enter_context(LossyRelay())
        store = stack.enter_context(new_store(store_kind, folder, relay))
        far_host = stack.enter_context(new_far_host()) if has_far_host else None
        receiver = stack.enter_context(receiving())
        receiver.handle_error = lambda request, address: None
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
            "LASTHOP_CLIENT_TOKEN": CLIENT_TOKEN,
            "LASTHOP_WEBHOOK_TYPES": ",".join(ALERT_TYPES),
            **receiver.settings,
            "CHAOS_AGENT_MODE": agent_mode,
            "CHAOS_FOLDER": str(folder),
            "CHAOS_NOTES": str(notebook.path),
            "CHAOS_PROVIDER": provider.base_url,
            "CHAOS_SERVICE": service.url,
        }
        far = {}
        if far_host:
            for port in (urlsplit(url).port for url in (service.url, provider.url, receiver.url)):
                relay.forward(port, far_host.listener_on_its_loopback(port))
            far = {
                "CHAOS_FAR_HOST": far_host.namespace,
                "LASTHOP_URL": url_through(relay, far_host.listener_behind_its_cable(), store),
            }
        victims = {}
        for name in ROLES:
            own = environment | naming(name) | (far if name in ON_THE_FAR_HOST else {})
            victims[name] = stack.enter_context(Victim(name, seed, own, folder))
        gateway = victims["gateway"]
        service.board.gateway = lambda: (gateway.life.endpoint if gateway.is_up else None, gateway.life.name)
        yield Scene(store, relay, far_host, service, receiver, notebook, victims, shared)
