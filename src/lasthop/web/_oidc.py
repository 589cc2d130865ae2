"""Asks an OpenID Connect provider who someone is, and gives them the role of their groups."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import httpx2
from fastapi import HTTPException
from msgspec import Struct

from lasthop._facts.errors import SettingsError, missing_extra
from lasthop._facts.operators.people import Account, Role
from lasthop._facts.redaction import redact_id
from lasthop._runtime.base.containment import log
from lasthop._runtime.base.settings import Settings

_SCOPES = ("openid", "email", "profile")


class BegunSignIn(Struct):
    """What the browser keeps while it is at the provider."""

    state: str
    nonce: str
    code_verifier: str
    back: str


class IdentityProvider:
    def __init__(self, settings: Settings) -> None:
        try:
            from authlib.integrations.starlette_client import OAuth
        except ModuleNotFoundError as error:
            raise missing_extra("LASTHOP_OIDC_ISSUER", "oidc", error) from None
        self._settings, self._issuer = settings, (settings.oidc_issuer or "").rstrip("/")
        # The highest role first.
        self._groups = {
            Role.ADMIN: settings.oidc_admins,
            Role.DECIDER: settings.oidc_deciders,
            Role.READER: settings.oidc_readers,
        }
        if settings.oidc_client_id is None:
            raise SettingsError("LASTHOP_OIDC_ISSUER needs LASTHOP_OIDC_CLIENT_ID")
        if not any(self._groups.values()):
            raise SettingsError("Nobody could sign in. Name groups in LASTHOP_OIDC_READERS, _DECIDERS or _ADMINS")
        self._client: Any = OAuth().register(
            "provider",
            client_id=settings.oidc_client_id,
            client_secret=settings.oidc_client_secret,
            server_metadata_url=f"{self._issuer}/.well-known/openid-configuration",
            client_kwargs={"code_challenge_method": "S256", "timeout": 10},
        )

    async def begin(self, returns_to: str, back: str) -> tuple[str, BegunSignIn]:
        """Gives the provider's page."""
        with self._asking():
            metadata = await self._client.load_server_metadata()
            if str(metadata.get("issuer")).rstrip("/") != self._issuer:
                raise HTTPException(502, f"LASTHOP_OIDC_ISSUER must be {metadata.get('issuer')}, as the provider says.")
            offered = ["groups"] if "groups" in metadata.get("scopes_supported", ()) else []
            scopes = dict.fromkeys(["openid", *(self._settings.oidc_scopes or (*_SCOPES, *offered))])
            asked = await self._client.create_authorization_url(returns_to, scope=" ".join(scopes))
        return asked["url"], BegunSignIn(asked["state"], asked["nonce"], asked["code_verifier"], back)

    async def account_for(self, code: str, begun: BegunSignIn, returns_to: str) -> Account:
        with self._asking():
            token = await self._client.fetch_access_token(returns_to, code=code, code_verifier=begun.code_verifier)
            if not (claims := await self._client.parse_id_token(token, begun.nonce)):
                raise HTTPException(502, "The identity provider sent no ID token.")
            # Some providers give an ID token nothing but the subject.
            is_whole = self._groups_in(claims) and _name_in(claims) != claims["sub"]
            if not is_whole and "userinfo_endpoint" in self._client.server_metadata:
                claims = {**await self._client.userinfo(token={**token, "userinfo": claims}), **claims}
        name, groups = redact_id(_name_in(claims))[:200], self._groups_in(claims)
        for role, its_groups in self._groups.items():
            if groups.intersection(its_groups):
                return Account(name, role)
        claim = self._settings.oidc_groups_claim
        why = "is in no group that has a role here" if groups else f"has no groups in the claim {claim!r}"
        raise HTTPException(403, f"{name} {why}. Ask whoever runs this console.")

    def _groups_in(self, claims: Mapping[str, Any]) -> set[str]:
        name = self._settings.oidc_groups_claim
        found: Any = claims
        # The name of a claim may be a URL, with dots of its own.
        for part in [name] if name in claims else name.split("."):
            found = found.get(part) if isinstance(found, Mapping) else None
        return {found} if isinstance(found, str) else set(map(str, found if isinstance(found, list | dict) else ()))

    @contextmanager
    def _asking(self) -> Iterator[None]:
        from authlib.common.errors import AuthlibBaseError

        try:
            yield
        except AuthlibBaseError as error:
            log.warning("A sign-in through %s failed: %s", self._issuer, error)
            raise HTTPException(403, f"The identity provider's answer was not accepted ({error.error}).") from None
        except (httpx2.HTTPError, ValueError) as error:
            log.warning("%s gave no usable answer: %r", self._issuer, error)
            raise HTTPException(502, f"The identity provider gave no usable answer ({type(error).__name__}).") from None


def _name_in(claims: Mapping[str, Any]) -> str:
    """Never an address that its owner has not confirmed."""
    email = claims.get("email") if claims.get("email_verified") in (True, "true") else None
    return str(email or claims.get("preferred_username") or claims["sub"])
