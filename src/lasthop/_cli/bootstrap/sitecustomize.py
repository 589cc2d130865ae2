"""`lasthop exec` puts this folder on PYTHONPATH, so that Python runs this file before the program."""

import importlib.machinery
import importlib.util
import os
import sys


def _start() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]

    # This file hides the environment's own sitecustomize, which must still run.
    hidden = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if hidden is not None and hidden.loader is not None:
        sys.modules["sitecustomize"] = module = importlib.util.module_from_spec(hidden)
        hidden.loader.exec_module(module)

    try:
        from lasthop._public.commands import attach

        attach()
    except Exception as error:
        print(f"lasthop: {sys.executable} is not recorded ({error}). Install Lasthop there.", file=sys.stderr)
        if "_LASTHOP_EXEC_RECORDING" in os.environ:
            print("lasthop: The program was not started: without Lasthop its tools would really run.", file=sys.stderr)
            os._exit(1)


if "_LASTHOP_EXEC_RUN" in os.environ:
    _start()
