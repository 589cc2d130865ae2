"""`store.people`: API tokens and sign-ins. Only digests of their secrets are stored."""

import time

import msgspec
import sqlalchemy as sa

from lasthop._facts.operators.people import Account, ApiToken, Role
from lasthop._store.schema.area import Area
from lasthop._store.schema.tables import sign_ins, tokens

_PATIENCE_S = 3


class People(Area):
    def add_token(self, token: ApiToken, secret: str) -> bool:
        """False if its name is taken."""
        row = {"digest": self._secret.keyed(secret), **msgspec.structs.asdict(token)}
        with self._database.write(synced=True) as connection:
            insert = self._database.insert(tokens).values(row).on_conflict_do_nothing()
            return connection.scalar(insert.returning(tokens.c.name)) is not None

    def tokens(self) -> list[ApiToken]:
        query = sa.select(*tokens.c[ApiToken.__struct_fields__]).order_by(tokens.c.name)
        with self._database.read() as connection:
            return [ApiToken(*row) for row in connection.execute(query)]

    def revoke_token(self, name: str) -> bool:
        """False if there is none."""
        with self._database.write(synced=True) as connection:
            return bool(connection.execute(sa.delete(tokens).where(tokens.c.name == name)).rowcount)

    def account_of_token(self, secret: str) -> Account | None:
        return self._account(sa.select(*tokens.c["name", "role"]).where(tokens.c.digest == self._secret.keyed(secret)))

    def sign_in(self, secret: str, account: Account, expires_at: float, token: str | None) -> None:
        """One that was made with a `token` ends when that is revoked."""
        row = {"name": account.name, "role": account.role.value, "token": token and self._secret.keyed(token)}
        with self._database.write() as connection:
            connection.execute(
                sa.insert(sign_ins).values(digest=self._secret.keyed(secret), expires_at=expires_at, **row)
            )

    def account_of_sign_in(self, secret: str) -> Account | None:
        is_backed = sign_ins.c.token.is_(None) | sa.exists().where(tokens.c.digest == sign_ins.c.token)
        is_open = sign_ins.c.role.is_not(None) & (sign_ins.c.expires_at > time.time()) & is_backed
        is_it = sign_ins.c.digest == self._secret.keyed(secret)
        return self._account(sa.select(*sign_ins.c["name", "role"]).where(is_it, is_open))

    def sign_out(self, secret: str, expires_at: float) -> None:
        """The admin token's sign-ins are stored only once they have ended."""
        ended = self._database.insert(sign_ins).values(
            digest=self._secret.keyed(secret), name="", expires_at=expires_at
        )
        with self._database.write(synced=True) as connection:
            connection.execute(ended.on_conflict_do_update(index_elements=["digest"], set_={"role": None}))

    def has_signed_out(self, secret: str) -> bool:
        query = sa.select(sa.exists().where(sign_ins.c.digest == self._secret.keyed(secret), sign_ins.c.role.is_(None)))
        with self._database.read(_PATIENCE_S) as connection:
            return bool(connection.scalar(query))

    def _account(self, query: sa.Select[str, str]) -> Account | None:
        with self._database.read(_PATIENCE_S) as connection:
            row = connection.execute(query).first()
        return None if row is None else Account(row.name, Role(row.role))
