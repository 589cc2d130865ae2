"""Reads a run's conversation. A read is logged once, and its ticket then opens the same run again for a while."""

import hmac
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from lasthop._diagnosis.verdicts.reducer import Diagnosis
from lasthop._facts.effects import Person
from lasthop._operations.conversation.tree import ConversationTree
from lasthop._operations.conversation.views import AgentStep
from lasthop._operations.runs import log_read, recording_after_log

if TYPE_CHECKING:
    from lasthop._store.store import Store

TICKET_LIFE_S = 1800


def conversation_of(store: "Store", diagnosis: Diagnosis, reader: Person) -> AgentStep:
    log_read(store, diagnosis, "console", reader)
    return conversation_after_log(store, diagnosis)


def conversation_after_log(store: "Store", diagnosis: Diagnosis) -> AgentStep:
    return ConversationTree(diagnosis.task, recording_after_log(store, diagnosis)).of_run(diagnosis.verdict.run_id)


def ticket_for(store: "Store", diagnoses: Sequence[Diagnosis], reader: Person, holder: str) -> str:
    """Logs the reads. `holder` names the sign-in, so that a link which is passed on opens nothing."""
    for diagnosis in diagnoses:
        log_read(store, diagnosis, "console", reader)
    return _ticket(store, diagnoses, holder, str(int(time.time()) + TICKET_LIFE_S))


def is_ticket_for(store: "Store", diagnoses: Sequence[Diagnosis], holder: str, ticket: str) -> bool:
    until = ticket.partition(".")[0]
    is_real = ticket.isascii() and hmac.compare_digest(ticket, _ticket(store, diagnoses, holder, until))
    return is_real and time.time() < int(until)


def _ticket(store: "Store", diagnoses: Sequence[Diagnosis], holder: str, until: str) -> str:
    signed = ascii(["read", until, holder, *(each.verdict.run_id for each in diagnoses)])
    return f"{until}.{store.secret.signature(signed)}"
