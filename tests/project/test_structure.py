"""The rules of the layout that import-linter cannot hold."""

import ast
import pkgutil
import re
from collections import Counter

from lasthop._store.db.location import Location
from lasthop._store.schema.area import Area
from lasthop._store.store import Store
from tests.support.samples import ROOT

SOURCE = ROOT / "src" / "lasthop"
MODULES = [path for path in SOURCE.rglob("*.py") if "migrations" not in path.parts and path.stem != "__init__"]


def test_a_folder_can_be_taken_in_at_a_glance():
    assert {
        folder.name: count for folder, count in Counter(path.parent for path in MODULES).items() if count > 20
    } == {}


def test_a_class_name_has_one_meaning():
    names = Counter(
        node.name
        for path in MODULES
        for node in ast.parse(path.read_text()).body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    # Both of each pair are public or stored: an object and its part of a verdict, or an enum and a route's answer.
    assert {name for name, count in names.items() if count > 1} == {"Block", "Revision", "Retry"}


def test_the_cli_and_the_routes_reach_the_store_through_operations(tmp_path):
    store = Store(Location.from_url(f"sqlite:///{tmp_path}/lasthop.db"))
    store.close()
    areas = [name for name, value in vars(store).items() if isinstance(value, Area)]
    assert "ledger" in areas
    use = re.compile(rf"(?:store|opened)(?:\([\w=]*\))?\.(?:{'|'.join(areas)})\.\w+\(")
    callers = [path for path in MODULES if path.relative_to(SOURCE).parts[0] in ("_cli", "web")]
    assert [path.name for path in callers if use.search(path.read_text())] == []


def test_the_architecture_page_names_files_that_exist():
    named = re.findall(r"`([\w/]+/\w+(?:\.py)?)`", (ROOT / "docs" / "architecture.md").read_text())
    assert len(named) > 30
    assert [path for path in named if not ((SOURCE / path).exists() or (SOURCE / "_runtime" / path).exists())] == []


def test_what_the_benchmarks_take_from_lasthop_exists():
    """They take too long to run here, and they use internals, which may move."""
    used = set()
    for path in (ROOT / "benchmarks").rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        ours = [node for node in nodes if isinstance(node, ast.ImportFrom) and node.module.startswith("lasthop")]
        imported = {each.asname or each.name: f"{node.module}.{each.name}" for node in ours for each in node.names}
        used |= set(imported.values())
        attributes = (node for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name))
        used |= {f"{imported[node.value.id]}.{node.attr}" for node in attributes if node.value.id in imported}
    assert used
    for name in used:
        pkgutil.resolve_name(name)
