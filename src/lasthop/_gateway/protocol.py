"""What clients send and get. The docstrings are the descriptions in the OpenAPI document."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct

from lasthop._facts.vocabulary import Cause
from lasthop._operations.viewer_tokens import DEFAULT_LIFE_S
from lasthop._runtime.base.halts import GuardError

ClientId = Annotated[str, Meta(pattern=r"^[\w.:-]{1,200}$", description="The client's own, so that it can send again.")]
Name = Annotated[str, Meta(pattern=r"^[^\s\x00]{1,200}$")]


class Refused(Exception):
    """A request that the gateway does not carry out."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code


class _Sent(Struct, forbid_unknown_fields=True, kw_only=True):
    pass


class Tool(_Sent):
    """A tool whose client asks before each call. The options are those of `lasthop.tool`."""

    name: Name
    effect: Literal["read", "write"]
    summary: Annotated[str, Meta(max_length=1000)] | None = None
    reconcile: Annotated[bool, Meta(description="The client can find out whether a write in doubt happened.")] = False
    accepts_key: bool = False
    repeatable: bool = False
    not_applied: Annotated[list[str], Meta(description="Types of error that prove that nothing was written.")] = []
    scope: Literal["task", "session"] = "task"
    on_failure: Literal["return", "raise"] = "return"
    detect_errors: bool = True
    retries: int = 0
    polls: bool = False


class NewRun(_Sent):
    """The arguments of `lasthop.run`, and the run's tools."""

    agent: str
    id: ClientId | None = None
    session: str | int | None = None
    task: str | int | None = None
    tools: list[Tool] = []
    deadline: float | None = None
    budget: dict[str, float | None] | None = None
    policy: dict[str, Any] | None = None
    tags: dict[str, Any] | None = None
    parent: str | dict[str, str] | None = None
    tape: bool = True
    resume: bool = True
    generation_retries: int | None = None
    queued_at: float | None = None
    context_limit: int | None = None
    carry_over: float | None = None


class OpenedRun(Struct):
    run_id: str
    token: str
    lease_s: float
    url: Annotated[str, Meta(description="Of the gateway that holds the run.")]
    base_urls: Annotated[dict[str, str], Meta(description="For an SDK, by the upstream's name. They hold the token.")]
    upstreams: Annotated[dict[str, str], Meta(description="The URL behind each.")]


class MoreTools(_Sent):
    tools: list[Tool]


class NewCall(_Sent):
    tool: Name
    id: ClientId | None = None
    arguments: dict[str, Any] = {}
    call_id: Annotated[str | None, Meta(description="The model's id for this call.")] = None
    key: Annotated[Any, Meta(description="Calls with equal keys are the same write. By default the arguments.")] = None
    summary: Annotated[str | None, Meta(description="In place of the tool's template.")] = None
    effect: Annotated[Literal["read", "write"] | None, Meta(description="For a tool that does both.")] = None
    inside: Annotated[str | None, Meta(description="The `id` of the running call that makes this one.")] = None


class ClientError(_Sent, omit_defaults=True):
    type: str = "Error"
    message: str = ""
    applied: Annotated[bool | None, Meta(description="Whether the write happened, if that is known.")] = None
    code: Annotated[str | None, Meta(description="As that of a `ToolError`, or the `cause` of a halt.")] = None
    retry_after_s: float | None = None
    of_model: Annotated[bool, Meta(description="An SDK raised it for a model request.")] = False
    location: Annotated[str | None, Meta(description="Such as agent.ts:12.")] = None


class CallOutcome(_Sent):
    """Either `result` or `error`."""

    result: Any = UNSET
    error: ClientError | None = None
    applied: Annotated[Literal[False] | None, Meta(description="If `result` is a failure: nothing was written.")] = None


class Instruction(Struct, omit_defaults=True):
    """What the client does next."""

    action: Literal["run", "serve", "reconcile", "ask_again", "halt"]
    id: Annotated[str | None, Meta(description="Where the outcome goes.")] = None
    idempotency_key: str | None = None
    tool: Annotated[str | None, Meta(description="That of the call to reconcile, with its `arguments`.")] = None
    arguments: dict[str, Any] | None = None
    result: Annotated[Any, Meta(description="What to give the model.")] = UNSET
    error: Annotated[ClientError | None, Meta(description="What to raise instead, where errors are usual.")] = None
    cause: str | None = None
    message: str | None = None

    @classmethod
    def halt(cls, error: GuardError) -> "Instruction":
        return cls("halt", cause=error.cause, message=str(error))


class Pulse(Struct, omit_defaults=True):
    stop: bool
    cause: str | None = None
    message: str | None = None

    @classmethod
    def halt(cls, error: GuardError) -> "Pulse":
        return cls(True, error.cause, str(error))


class RunEnd(_Sent):
    """Empty for a run that has finished."""

    error: ClientError | None = None
    cancelled_by: Annotated[str | None, Meta(description="Who told the client to stop, such as `user`.")] = None
    disconnected: Annotated[bool, Meta(description="The answer's reader went away.")] = False
    paused: Annotated[str | None, Meta(description="Why the run waits for a person.")] = None
    handled: Annotated[bool, Meta(description="The application has dealt with the last failed request.")] = False


class ViewerRequest(_Sent):
    expires_in: float = DEFAULT_LIFE_S
    may_decide: bool = True
    operator: bool = False
    user: str | None = None


class ViewerToken(Struct):
    token: str


class Health(Struct):
    ok: bool


class NotCarriedOut(Struct):
    code: str
    message: str


CAUSES_THAT_CLIENTS_SEE_FIRST = (Cause.PROCESS_LOST, Cause.LEDGER_UNAVAILABLE)
"""A gateway that does not hold the run has refused it, or none could be reached."""
