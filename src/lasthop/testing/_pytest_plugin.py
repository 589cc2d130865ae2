"""Fixtures for users' tests. pytest loads this wherever Lasthop is installed, so the runtime is imported on use."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from lasthop._public.run import Run


@pytest.fixture
def lasthop_replay(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Callable[..., "Run"]]:
    """`with lasthop_replay("incident.json") as run:` replays an exported recording, into a temporary store.

    A relative path is looked for beside the test's file first.
    """
    from lasthop._public import replaying
    from lasthop._runtime.base.settings import Settings
    from lasthop._runtime.journal import process

    def replay(path: str | os.PathLike[str]) -> "Run":
        beside_the_test = request.path.parent / path
        return replaying.replay(beside_the_test if beside_the_test.exists() else Path(path))

    with process.temporarily(
        Settings.load(url=f"sqlite:///{tmp_path_factory.mktemp('lasthop')}/lasthop.db", mode="guard")
    ):
        yield replay
