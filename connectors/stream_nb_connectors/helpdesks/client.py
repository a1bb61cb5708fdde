"""HTTP calls to a helpdesk: logging in, rate limits, and what each kind of failure means.

Every request goes to the configured address, with a path from the vendor's file. No redirect or
link is followed. No message holds a secret, or any part of an answer's body.
"""

import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from importlib.metadata import version
from typing import Any, Final
from urllib.parse import quote

import httpx

from stream_nb.errors import SettingsError
from stream_nb.settings import Settings
from stream_nb_connectors.helpdesks.vendor import Call, Vendor, evaluate
from stream_nb_connectors.outbox.failures import Declined, RateLimited, Refused, Unavailable

_TIMEOUT: Final = httpx.Timeout(30, connect=5)
_USUAL_WAIT: Final = 60.0
_LONGEST_WAIT: Final = 86_400.0
_ADVICE: Final = {
    401: "check the credentials",
    403: "the account lacks a permission",
    404: "it does not exist, or the account cannot see it",
}


class NotFound(Refused):
    pass


def addresses(url: str, vendor: Vendor) -> tuple[str, str]:
    """The address of the site that people use, and of its API."""
    site = url.removesuffix(vendor.api)
    if vendor.api_host:
        return site.replace(f"://{vendor.api_host}", "://", 1) if site == url else site, url
    return site, site + vendor.api


class Client:
    """Any thread may call it."""

    def __init__(self, settings: Settings, vendor: Vendor) -> None:
        if settings.helpdesk_url is None:
            raise SettingsError(f"give the address of {vendor.name} with --helpdesk-url")
        _check_login(settings, vendor)
        self.vendor, self._settings = vendor, settings
        self.site, self._api = addresses(settings.helpdesk_url, vendor)
        headers = {"accept": "application/json", "user-agent": f"stream-nb/{version('stream-nb')}"}
        self._http = httpx.Client(headers=headers | vendor.headers, timeout=_TIMEOUT)
        self._logging_in = threading.Lock()
        self._access_token: str | None = None
        self._limited_until = 0.0
        self.clock_lead = 0.0
        """The seconds by which this machine's clock was ahead of the latest answer's date."""

    def close(self) -> None:
        self._http.close()

    def call(self, call: Call, **values: Any) -> Any:
        """Make a call, and return the part of the answer that it names."""
        return evaluate(call.result, self.answer(call, call.query, values))

    def answer(self, call: Call, query: Mapping[str, str], values: Mapping[str, Any]) -> Any:
        quoted = {
            name: quote(str(value), safe="/" if name == "project" else "")
            for name, value in values.items()
        }
        path = call.path.format_map(quoted)
        if {".", ".."} & set(path.split("/")):
            raise Refused("a name that is only dots cannot be part of an address")
        filled = {name: template.format_map(values) for name, template in query.items()}
        options = {
            "params": {name: value for name, value in filled.items() if value},
            "json": evaluate(call.body, values),
        }
        response = self._send(call.method, self._api + path, **options, **self._login())
        if response.status_code == 401 and self._access_token:
            self._access_token = None  # It has expired.
            response = self._send(call.method, self._api + path, **options, **self._login())
        return self._read(response)

    def _login(self) -> dict[str, Any]:
        settings, scheme = self._settings, self.vendor.login.token
        if settings.helpdesk_client_id:
            return {"headers": {"authorization": f"Bearer {self._oauth_token()}"}}
        if settings.helpdesk_token is None:
            return {}
        token = settings.helpdesk_token.get_secret_value()
        if settings.helpdesk_user:
            return {"auth": (settings.helpdesk_user, token)}
        if scheme == "as user":
            return {"auth": (token, "X")}
        return {"headers": {"authorization": f"{scheme} {token}"}}

    def _oauth_token(self) -> str:
        login, secret = self.vendor.login, self._settings.helpdesk_client_secret
        with self._logging_in:
            if token := self._access_token:
                return token
            grant = {
                "grant_type": "client_credentials",
                "client_id": self._settings.helpdesk_client_id,
                "client_secret": secret and secret.get_secret_value(),
            } | ({"scope": login.oauth_scope} if login.oauth_scope else {})
            body = {"json" if login.oauth_as_json else "data": grant}
            try:
                answer = self._read(self._send("POST", f"{self.site}{login.oauth_path}", **body))
            except Refused as error:
                raise Declined(f"{error}; check the OAuth client and its secret") from None
            if not isinstance(token := evaluate("access_token", answer), str):
                raise Declined(f"{self.vendor.name} gave no access token")
            self._access_token = token
            return token

    def _send(self, method: str, url: str, **options: Any) -> httpx.Response:
        if (wait := self._limited_until - time.time()) > 0:
            raise self._rate_limited(wait)
        try:
            return self._http.request(method, url, **options)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise Declined(f"cannot reach {self.vendor.name} at {self._api}: {error}") from None
        except httpx.HTTPError as error:
            raise Unavailable(
                f"{self.vendor.name} did not answer ({type(error).__name__})"
            ) from None

    def _rate_limited(self, seconds: float) -> RateLimited:
        return RateLimited(f"{self.vendor.name} asks for fewer requests", seconds)

    def _read(self, response: httpx.Response) -> Any:
        status, request = response.status_code, response.request
        said = f"{self.vendor.name} answered {status} to {request.method} {request.url.path}"
        with suppress(ValueError):
            dated = parsedate_to_datetime(response.headers.get("date", "")).timestamp()
            self.clock_lead = max(time.time() - dated, 0)
        if response.is_success:
            try:
                return response.json() if response.content else None
            except ValueError:
                raise Unavailable(f"{said}, but not in JSON; check --helpdesk-url") from None
        if (wait := _asked_wait(response)) is not None:
            self._limited_until = time.time() + wait
            raise self._rate_limited(wait)
        if status >= 500 or status == 408:
            raise Unavailable(said)
        if response.is_redirect:
            raise Refused(f"{said}; redirects are not followed, so check --helpdesk-url")
        said += f"; {_ADVICE[status]}" if status in _ADVICE else ""
        raise {401: Declined, 409: Declined, 404: NotFound, 410: NotFound}.get(status, Refused)(
            said
        )


def _asked_wait(response: httpx.Response) -> float | None:
    """Seconds until the next request, if this answer is a rate limit."""
    headers, status = response.headers, response.status_code
    is_spent = headers.get("x-ratelimit-remaining") == "0"
    # GitHub also signals its limits with 403, and some of them only in words.
    is_limit = status == 429 or (status == 403 and (is_spent or "rate limit" in response.text))
    if not (is_limit or (status in (403, 503) and "retry-after" in headers)):
        return None
    wait = _USUAL_WAIT
    with suppress(ValueError, KeyError):
        if after := headers.get("retry-after"):
            is_date = after[0].isalpha()
            wait = (
                parsedate_to_datetime(after).timestamp() - time.time() if is_date else float(after)
            )
        elif is_spent:
            wait = int(headers["x-ratelimit-reset"]) - time.time()
    return min(max(wait, 1.0), _LONGEST_WAIT)


def _check_login(settings: Settings, vendor: Vendor) -> None:
    if bool(settings.helpdesk_client_id) != bool(settings.helpdesk_client_secret):
        raise SettingsError(
            "OAuth needs both --helpdesk-client-id and STREAM_NB_HELPDESK_CLIENT_SECRET"
        )
    if settings.helpdesk_client_id and not vendor.login.oauth_path:
        raise SettingsError(f"{vendor.name} takes no OAuth client; set STREAM_NB_HELPDESK_TOKEN")
    has_login = settings.helpdesk_token or settings.helpdesk_client_id
    if (settings.write_back or settings.helpdesk_user) and not has_login:
        oauth = ", or --helpdesk-client-id" if vendor.login.oauth_path else ""
        raise SettingsError(f"logging in to {vendor.name} needs STREAM_NB_HELPDESK_TOKEN{oauth}")
