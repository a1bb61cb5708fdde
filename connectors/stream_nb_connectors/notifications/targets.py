"""Where messages go. Apprise speaks each service's protocol. A target's URL is a secret."""

import logging
import re
from typing import TYPE_CHECKING, Final, NamedTuple

from stream_nb.errors import SettingsError
from stream_nb.settings import Settings
from stream_nb_connectors.outbox.failures import Refused, Unavailable

if TYPE_CHECKING:
    from apprise import Apprise

_STATUS = re.compile(r"error=(\d{3})\b")
_MAY_PASS: Final = (408, 409, 425, 429)


class Message(NamedTuple):
    title: str
    body: str
    """Markdown, which Apprise turns into each service's own form."""


class Target(NamedTuple):
    name: str
    """Its place in the list and its scheme, such as `1-slack`."""
    service: Apprise

    def send(self, message: Message) -> None:
        with self.service.notify(
            message.body, message.title, body_format="markdown", log_level=logging.WARNING
        ) as result:
            if result:
                return
            # Of what Apprise says, only the status is sure to hold no secret.
            found = _STATUS.search(" ".join(entry.message for entry in result.logs()))
        if not found:
            raise Unavailable(f"{self.name} cannot be reached, or did not take the message")
        is_final = (status := int(found[1])) < 500 and status not in _MAY_PASS
        raise (Refused if is_final else Unavailable)(f"{self.name} answered {status}")


def targets_of(settings: Settings) -> list[Target]:
    if not (urls := settings.notify.get_secret_value().split() if settings.notify else []):
        raise SettingsError("set STREAM_NB_NOTIFY to where alerts should go, as Apprise URLs")
    try:
        from apprise import Apprise, AppriseAsset
    except ImportError:
        raise SettingsError("sending alerts needs Apprise; install the extra `notify`") from None

    logging.getLogger("apprise").propagate = False
    asset = AppriseAsset(
        app_id="stream-nb",
        app_desc="stream-nb",
        image_url_mask="",
        image_url_logo="",
        http_redirects=False,
        interpret_emojis=False,
    )
    targets = []
    for number, url in enumerate(urls, 1):
        if not (service := Apprise(asset=asset)).add(url):
            raise SettingsError(
                f"URL {number} of STREAM_NB_NOTIFY is not one that Apprise knows; "
                "docs/notifications.md has examples"
            )
        scheme = service[0].url(privacy=True).partition(":")[0]  # type: ignore[no-untyped-call]
        targets.append(Target(f"{number}-{scheme}", service))
    return targets
