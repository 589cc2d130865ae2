"""The tape's records. They are content: redacted, kept apart and expiring. They are also the format of recordings."""

from msgspec import Struct


class TapeEntry(Struct, tag_field="kind", omit_defaults=True, kw_only=True):
    run_id: str
    seq: int
    at: float
    """When the call ended."""
    key: str
    """Calls with the same key are the same call."""
    body: str | None = None
    """The blob with the reply or the result. None if it could not be captured."""
    redacted: bool = False
    """It differs from what the caller got, so a live run must not go on from it."""
    nested: bool = False
    """It was made inside a tool."""

    @property
    def is_a_call(self) -> bool:
        """False for what Lasthop itself added to a request, which has no fact and so a negative `seq`."""
        return self.seq >= 0


class TapedRequest(TapeEntry, tag="request"):
    api: str
    model: str | None
    turn: int
    head: str
    """The blob with the request's fields other than its messages."""
    messages: str | None
    """The last link of the chain of messages. A link is a blob of the previous link's digest and a message's."""
    generated_at: float
    system: str | None = None
    status: int | None = None
    headers: dict[str, str] = {}
    error: str | None = None
    """The HTTP library's exception that ended it, or `Halt`."""
    is_healthy: bool = False
    was_resent: bool = False
    """Lasthop sent the request again, so the caller never saw this response."""
    outline: str | None = None
    """Like `key`, but of the messages it covers only the model's own."""
    conversation: str | None = None
    """A digest of the tools, a colon, and an id that one conversation's requests share."""


class TapedCall(TapeEntry, tag="call"):
    tool: str
    arguments: str
    is_write: bool = False
    effect_status: str | None = None
    raised: bool = False
    failed: bool = False
    empty: bool = False
    interrupted: bool = False
    """It was paused or cancelled, and so has no outcome."""
    code: str | None = None
    proposed: bool = False
    """A model asked for it."""
    writes: tuple[str, ...] = ()
    """The effects made inside it."""
    origin: str | None = None


AnyEntry = TapedRequest | TapedCall


class TapePiece(Struct):
    """An entry, with those of its blobs that its attempt has not sent before."""

    entry: AnyEntry
    blobs: dict[str, bytes]
    conversation: str
    expires_at: float


class Tape(Struct):
    entries: list[AnyEntry] = []
    blobs: dict[str, bytes] = {}


LINK_SEPARATOR = b" "
