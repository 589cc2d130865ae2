"""python -m tools.chaos [--seed N] [--faults N] [--store sqlite|postgresql|pgbouncer|standby]"""

import argparse
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from tests.support.isolation import isolate
from tools.chaos.report import report
from tools.chaos.stores import STORES
from tools.chaos.trial import run_trial


def main() -> int:
    options = _options()
    isolate()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the victims and PostgreSQL are ended
    stores = [options.store] if options.store else STORES
    folder = Path(tempfile.mkdtemp(prefix="lasthop-chaos-"))
    print(f"Seed {options.seed}. Logs, notes and stores are kept in {folder} if anything fails.", flush=True)
    counts = [len(range(place, options.faults, len(stores))) for place in range(len(stores))]
    trials = [
        run_trial(store, count, options.seed, options.agent_mode, folder / store)
        for store, count in zip(stores, counts, strict=True)
    ]
    print(*report(trials), sep="\n")
    found = sum(len(each) for trial in trials for each in trial.violations.values())
    print(f"\nSeed {options.seed}: {sum(trial.landed.total() for trial in trials)} faults, {found} violations.")
    if not found:
        shutil.rmtree(folder)
    return 1 if found else 0


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.chaos", description=sys.modules[__package__].__doc__)
    parser.add_argument("--seed", type=int, default=1, help="fixes the plan of faults, though not their timing")
    parser.add_argument("--faults", type=int, default=1000, help="how many must land, over all stores")
    parser.add_argument("--store", choices=STORES, help="only this one")
    parser.add_argument(
        "--agent-mode", choices=("guard", "observe"), default="guard", help="observe repeats writes, and must fail"
    )
    options = parser.parse_args()
    if options.faults < 0:
        parser.error("--faults must be 0 or more")
    return options


if __name__ == "__main__":
    sys.exit(main())
