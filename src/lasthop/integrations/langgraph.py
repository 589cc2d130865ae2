"""LangGraph: an interrupt, after which `invoke` returns as if all were done."""

from types import ModuleType

from lasthop.integrations._shared import report_waits


def install(errors: ModuleType) -> None:
    report_waits(errors.GraphInterrupt, lambda interrupt: [""])
