"""The tape, what each turn accounted for, and the log of who read a tape."""

import time
import zlib
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import msgspec
import sqlalchemy as sa
from msgspec.structs import replace

from lasthop._facts.effects import TurnKnowledge
from lasthop._facts.records import RunHeader, TapeRead, session_key
from lasthop._facts.tape import LINK_SEPARATOR, AnyEntry, Tape, TapedCall, TapedRequest, TapePiece
from lasthop._store.db.database import Database, in_chunks
from lasthop._store.schema.area import Area, Secret
from lasthop._store.schema.tables import blobs, knowledge, messages, pins, runs, tape, tape_reads

_COMPRESS_ABOVE = 16 * 1024
_BYTES_AT_ONCE = 1024 * 1024
_decode_entry = msgspec.json.Decoder(AnyEntry).decode
_decode_knowledge = msgspec.json.Decoder(TurnKnowledge).decode


class Tapes(Area):
    """Runs' content as people read it. Every read is logged."""

    def log(self, read: TapeRead) -> None:
        with self._database.write(synced=True) as connection:
            connection.execute(sa.insert(tape_reads), msgspec.structs.asdict(read))

    def read(self, root: RunHeader, run_ids: Sequence[str]) -> Tape:
        with self._database.read() as connection:
            return load_tape(connection, run_ids, root.conversation, with_requests=True)

    def reads_of(self, run_id: str) -> list[TapeRead]:
        query = sa.select(tape_reads).where(tape_reads.c.run_id == run_id).order_by(tape_reads.c.at)
        with self._database.read() as connection:
            return [TapeRead(**row._mapping) for row in connection.execute(query)]


class _Statements:
    def __init__(self, database: Database) -> None:
        insert = database.insert(blobs)
        extend = insert.on_conflict_do_update(
            index_elements=["conversation", "digest"],
            set_={"expires_at": insert.excluded.expires_at},
            where=blobs.c.expires_at < insert.excluded.expires_at,
        )
        self.save_blob = database.compile(extend)
        self.save_entry = database.compile(database.insert(tape).on_conflict_do_nothing())
        self.save_turn = database.compile(database.insert(knowledge).on_conflict_do_nothing())
        self.forgotten = database.compile(forgotten_among(database))


def forgotten_among(database: Database) -> sa.Select[Any]:
    is_forgotten = runs.c.forgotten_at.is_not(None) & database.is_listed(runs.c.id, "runs")
    return sa.select(database.gathered(runs.c.id)).where(is_forgotten)


def forgotten_runs(database: Database, connection: sa.Connection, run_ids: Iterable[str]) -> set[str]:
    """Content that arrives late for these runs is not stored."""
    if not (wanted := set(run_ids)):
        return set()
    (found,) = database.gather(connection, database.compiled(_Statements).forgotten, database.listing(wanted, "runs"))
    return {run_id for (run_id,) in found}


def save(
    database: Database,
    connection: sa.Connection,
    secret: Secret,
    pieces: Sequence[TapePiece],
    turns: Sequence[TurnKnowledge],
    forgotten: Collection[str],
) -> None:
    statements, now = database.compiled(_Statements), time.time()
    pieces = [piece for piece in pieces if piece.expires_at > now and piece.entry.run_id not in forgotten]
    contents = {
        (piece.conversation, digest): (content, piece.expires_at)
        for piece in sorted(pieces, key=lambda piece: piece.expires_at)
        for digest, content in piece.blobs.items()
    }
    # Blobs first, and in one order, so that the journal and an intent that both store a piece cannot deadlock.
    largest = max((len(content) for content, _ in contents.values()), default=0)
    for keys in in_chunks(sorted(contents), 1 + _BYTES_AT_ONCE // (largest + 1)):
        database.run_many(connection, statements.save_blob, [_blob_row(*key, *contents[key]) for key in keys])
    pieces.sort(key=lambda piece: (piece.entry.run_id, piece.entry.seq))
    database.run_many(connection, statements.save_entry, list(map(_entry_row, pieces)))
    turn_rows = [_turn_row(turn, secret) for turn in sorted(turns, key=lambda turn: turn.id)]
    database.run_many(connection, statements.save_turn, turn_rows)


def _entry_row(piece: TapePiece) -> dict[str, object]:
    return {
        "run_id": piece.entry.run_id,
        "seq": piece.entry.seq,
        "is_whole": piece.entry.body is not None and piece.entry.is_a_call,
        "expires_at": piece.expires_at,
        "body": msgspec.json.encode(piece.entry).decode(),
    }


def _turn_row(turn: TurnKnowledge, secret: Secret) -> dict[str, object]:
    turn = replace(turn, marks=tuple(map(secret.keyed, turn.marks)), predates=tuple(map(secret.keyed, turn.predates)))
    return {"task_key": turn.task_key, "id": turn.id, "body": msgspec.json.encode(turn).decode()}


def _blob_row(conversation: str, digest: str, content: bytes, expires_at: float) -> dict[str, object]:
    is_compressed = len(content) > _COMPRESS_ABOVE
    body = zlib.compress(content, 1) if is_compressed else content
    return {
        "conversation": conversation,
        "digest": digest,
        "body": body,
        "is_compressed": is_compressed,
        "expires_at": expires_at,
    }


def load_knowledge(connection: sa.Connection, task_key: str) -> list[TurnKnowledge]:
    return list(
        map(_decode_knowledge, connection.scalars(sa.select(knowledge.c.body).where(knowledge.c.task_key == task_key)))
    )


def load_tape(connection: sa.Connection, run_ids: Sequence[str], conversation: str, *, with_requests: bool) -> Tape:
    """The tape of these runs of one attempt, whose blobs are under its root's conversation.

    A resume needs no requests, only their keys.
    """
    loaded, now = Tape(), time.time()
    for chunk in in_chunks(run_ids):
        query = sa.select(tape.c.body).where(tape.c.run_id.in_(chunk), tape.c.expires_at > now)
        loaded.entries += map(_decode_entry, connection.scalars(query))
    loaded.entries.sort(key=lambda entry: (entry.at, entry.seq))

    def fetch(digests: Iterable[str | None]) -> None:
        query = sa.select(blobs).where(blobs.c.conversation == conversation)
        for chunk in in_chunks(list({digest for digest in digests if digest and digest not in loaded.blobs})):
            for row in connection.execute(query.where(blobs.c.digest.in_(chunk))):
                loaded.blobs[row.digest] = zlib.decompress(row.body) if row.is_compressed else row.body

    fetch(entry.body for entry in loaded.entries)
    if with_requests:
        requests = [entry for entry in loaded.entries if isinstance(entry, TapedRequest)]
        fetch(entry.arguments for entry in loaded.entries if isinstance(entry, TapedCall))
        fetch(request.head for request in requests)
        links = {link for request in requests for link in (request.messages, request.system)}
        texts: set[str] = set()
        while links := {link for link in links if link and link not in loaded.blobs}:
            fetch(links)
            pairs = [loaded.blobs[link].split(LINK_SEPARATOR) for link in links if link in loaded.blobs]
            links = {previous.decode() for previous, _ in pairs}
            texts.update(message.decode() for _, message in pairs)
        fetch(texts)
    return loaded


def forget(connection: sa.Connection, session: str, task_keys: Sequence[str]) -> None:
    """Children in other sessions belong to these tasks too."""
    for chunk in in_chunks(task_keys):
        of_tasks = runs.c.task_key.in_(chunk)
        connection.execute(sa.update(runs).where(of_tasks).values(forgotten_at=time.time()))
        for table in (tape, messages):
            connection.execute(sa.delete(table).where(table.c.run_id.in_(sa.select(runs.c.id).where(of_tasks))))
    for chunk in in_chunks([*task_keys, session_key(session)]):
        for table in (blobs, pins):
            connection.execute(sa.delete(table).where(table.c.conversation.in_(chunk)))
