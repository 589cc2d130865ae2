"""The page of the TypeScript client's exports."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

from tools.reference.markdown import GENERATED, joined

_GROUPS = {"value": "Functions and constants", "class": "Errors", "type": "Types"}


def page() -> str:
    script = Path(__file__).with_name("typescript_exports.js")
    exports = json.loads(subprocess.run(["node", script], stdout=subprocess.PIPE, check=True).stdout)
    parts = [
        "# TypeScript API",
        f'{GENERATED} Get these with `import * as lasthop from "lasthop"`. [TypeScript](../typescript.md) shows their '
        "use, and the [Python API](python.md#lasthoprun) explains the options of a run.",
    ]
    for kind, title in _GROUPS.items():
        parts += [f"## {title}", *_described([each for each in exports["index"] if each["kind"] == kind])]
    return joined([*parts, "## lasthop/react", *_described(exports["react"])])


def _described(exports: list[dict[str, str]]) -> Iterator[str]:
    for each in sorted(exports, key=lambda each: each["name"].lower()):
        if not each["comment"]:
            raise ValueError(f"{each['name']} has no doc comment")
        yield from (f"### `{each['name']}`", f"```ts\n{each['declaration']}\n```", each["comment"])
