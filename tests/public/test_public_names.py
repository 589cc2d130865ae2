"""What programs may rely on. A line of `public-names.txt` is added with a feature, and never changed or removed."""

import inspect
from importlib import import_module

import lasthop
from lasthop._gateway.routes import Routes
from lasthop._runtime.catalog.spec import ToolArguments
from lasthop.web._admin_token import AdminToken
from lasthop.web._app import routed
from tests.support.samples import ROOT
from tools.reference import commands
from tools.reference.python_api import BUILT_BY_USERS, MODULES

LISTED = ROOT / "tests" / "data" / "public-names.txt"


def of_callable(name, function):
    """One line for each parameter, with the place of those that may be given by position."""
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for place, each in enumerate(parameters):
        if not each.name.startswith("_"):
            stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
            position = f" #{place}" if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD) else ""
            yield f"{name}({stars}{each.name}{'' if each.default is each.empty else '='}){position}"


def of_value(name, value):
    yield name
    if inspect.isfunction(value):
        yield from of_callable(name, value)
    elif inspect.isclass(value):
        yield from of_callable(name, value) if name.rpartition(".")[2] in BUILT_BY_USERS else ()
        ours = [base for base in value.__mro__ if base.__module__.startswith("lasthop")]
        for member in {key for base in ours for key in (*vars(base), *inspect.get_annotations(base))}:
            if not member.startswith("_"):
                yield from of_value(f"{name}.{member}", getattr(value, member, None))


def surface():
    for path in MODULES:
        module = import_module(f"lasthop{path}")
        for name in module.__all__:
            yield from of_value(f"{module.__name__}.{name}", getattr(module, name))
    yield from (f"lasthop.tool({option}=)" for option in ToolArguments.__annotations__)
    for name, command in commands():
        yield name
        yield from (f"{name} {flag}" for each in command.params for flag in each.opts if flag.startswith("-"))
    for path, operations in routed(AdminToken("token")).openapi()["paths"].items():
        for method, operation in operations.items():
            yield f"{method.upper()} {path}"
            given = operation.get("parameters", ())
            yield from (f"{method.upper()} {path}?{each['name']}" for each in given if each["in"] == "query")
    for route in Routes(None, {}, "token", None).all:
        yield f"gateway: POST {route.path}"
        yield from (f"gateway: POST {route.path} {name}" for name in getattr(route.takes, "__struct_fields__", ()))


def test_the_public_surface_is_the_listed_one():
    assert sorted(set(surface())) == LISTED.read_text().splitlines()


def test_the_facade_has_nothing_else():
    assert not [
        name
        for name in vars(lasthop)
        if name not in (*lasthop.__all__, "web", "testing", "integrations") and name[0].isalpha()
    ]
    assert (
        dir(lasthop) == sorted(lasthop.__all__) == sorted(name for names in lasthop._HOMES.values() for name in names)
    )
