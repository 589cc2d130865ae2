"""`lasthop.on_event`"""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from lasthop._alerts import destinations, watch
from lasthop._facts.operators.events import EventChoice, types_matching

_Callback = TypeVar("_Callback", bound=Callable[[dict[str, Any]], object])


def on_event(*types: str, agents: Iterable[str] = ()) -> Callable[[_Callback], _Callback]:
    """Have a function called with each alert of these types, which may be patterns such as "decision.*".

    It gets what a webhook would, as a dict, and may be async. It is called in one of the servers or workers that have
    imported it, and again later if it raises. Its module and name are what the store knows it by.
    """
    if not all(isinstance(each, str) for each in types):
        raise TypeError('Call it with the types of event: @lasthop.on_event("decision.made")')
    try:
        types_matching(types)
    except ValueError as error:
        raise ValueError(f"on_event {error}") from None
    choice = EventChoice(types, (agents,) if isinstance(agents, str) else tuple(agents))

    def register(function: _Callback) -> _Callback:
        own_name = getattr(function, "__qualname__", type(function).__qualname__)
        name = f"{function.__module__}.{own_name}"
        known = destinations.callbacks.get(name)
        if known is not None and (known.choice != choice or own_name.endswith("<lambda>")):
            raise ValueError(f"Another callback is named {name}. Give each a name of its own.")
        destinations.callbacks[name] = destinations.calling(function, name, choice)
        watch.note_new_callback()
        return function

    return register
