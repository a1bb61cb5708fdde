"""Tokens for SASL OAUTHBEARER: from an OAuth server, or from a file that something else renews."""

import re
import threading
import time
from pathlib import Path
from typing import Final
from urllib.parse import quote_plus

import msgspec

from stream_nb.settings import Settings
from stream_nb_connectors.kafka.clients import TIMEOUT, Interrupted

_UNSTATED_LIFETIME: Final = 60.0
_TOKEN: Final = re.compile(r"[A-Za-z0-9._~+/-]+=*")  # RFC 6750's b64token.


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = _UNSTATED_LIFETIME


class Tokens:
    """Any thread may call it."""

    def __init__(self, settings: Settings, secret: str) -> None:
        self._settings, self._secret = settings, secret
        self.extensions = settings.kafka_oauth_extensions
        self._lock = threading.Lock()
        self.latest = ""
        self._renew_at = self._expires_at = 0.0

    def current(self) -> tuple[str, float]:
        """A token, and when it expires. One from a server is used for half of its life."""
        with self._lock:
            if (now := time.time()) >= self._renew_at:
                path = self._settings.kafka_token_file
                grant = _read(path) if path else self._ask()
                if not _TOKEN.fullmatch(grant.access_token):
                    raise Interrupted("the OAuth token is empty, or has characters that none has")
                self.latest, self._expires_at = grant.access_token, now + grant.expires_in
                self._renew_at = now if path else now + grant.expires_in / 2
            return self.latest, self._expires_at

    def _ask(self) -> _Grant:
        """RFC 6749's client credentials grant. No redirect is followed."""
        import httpx

        settings = self._settings
        form = {"grant_type": "client_credentials"}
        if settings.kafka_oauth_scope:
            form["scope"] = settings.kafka_oauth_scope
        login = quote_plus(settings.kafka_username or ""), quote_plus(self._secret)
        try:
            answer = httpx.post(
                str(settings.kafka_oauth_url), data=form, auth=login, timeout=TIMEOUT / 3
            )
        except httpx.HTTPError as error:
            raise Interrupted(f"cannot reach the OAuth server ({type(error).__name__})") from None
        if not answer.is_success:
            raise Interrupted(f"the OAuth server answered with HTTP {answer.status_code}")
        try:
            return msgspec.json.decode(answer.content, type=_Grant, strict=False)
        except ValueError:
            raise Interrupted("the OAuth server's answer has no access_token") from None


def _read(path: Path) -> _Grant:
    try:
        return _Grant(path.read_text("ascii").strip())
    except OSError, UnicodeError:
        raise Interrupted("kafka_token_file cannot be read as ASCII text") from None
