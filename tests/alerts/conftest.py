import pytest

from lasthop._alerts import rounds, sweeping, watch
from lasthop._rules import storms
from tests.support.receivers import receiving
from tests.web.conftest import anyone, api, console, origin  # noqa: F401


@pytest.fixture(autouse=True)
def _hurried(monkeypatch):
    """Processes of their own keep the real waits."""
    monkeypatch.setattr(watch, "TICK_S", 0.05)
    monkeypatch.setattr(rounds, "SLOW_PARTS_EVERY_S", 0)
    monkeypatch.setattr(sweeping, "SECOND_LOOK_S", 0.1)
    monkeypatch.setattr(storms, "_FOR_A_FEW", storms._Patience(0, 0))
    monkeypatch.setattr(storms, "_FOR_A_STORM", storms._Patience(0, 0))


@pytest.fixture
def receiver():
    with receiving() as started:
        yield started
