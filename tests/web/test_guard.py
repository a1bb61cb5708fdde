import socket

import pytest

from stream_nb.errors import SettingsError
from stream_nb.settings import validate_settings
from stream_nb.settings.http import split_address
from tests.web.conftest import TOKEN

EXAMPLE = {"id": 1, "text": "hello", "label": "planted"}


def test_the_default_address_is_loopback():
    assert split_address(None) == split_address(":8080") == ("127.0.0.1", 8080)


@pytest.mark.parametrize("address", ["localhost", "http://localhost:80", "::1:80", "host:70000"])
def test_a_malformed_address_is_named(address):
    with pytest.raises(SettingsError, match=r"http: .*HOST:PORT"):
        validate_settings({"http": address})


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"http": "0.0.0.0:0"}, "needs a token"),
        ({"http": "[::]:0"}, "needs a token"),
        ({"http": "0:0"}, "needs a token"),
        ({"http_token": "short"}, "at least 16"),
        ({"http_token": " " * 20}, "at least 16"),
        ({"http_token_file": "missing"}, "cannot read the token file"),
        ({"http_token_file": "missing", "http_token": TOKEN}, "keep one"),
    ],
)
def test_an_unsafe_start_is_refused(start, given, message):
    with pytest.raises(SettingsError, match=message):
        start(**given)


def test_a_port_in_use_is_named(start):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(SettingsError, match=f"cannot listen on 127.0.0.1:{port}"):
            start(http=str(port))


def test_everything_but_health_needs_the_token(start, tmp_path):
    (tmp_path / "token").write_text(TOKEN + "\n")
    client = start(http="0.0.0.0:0", http_token_file=tmp_path / "token").client
    described = client.get("/openapi.json", headers={"authorization": f"Bearer {TOKEN}"}).json()
    routes = [(method, path) for path, methods in described["paths"].items() for method in methods]
    routes += [("get", path) for path in ("/", "/docs", "/openapi.json", "/static/page.js", "/x")]
    opened = [path for method, path in routes if client.request(method, path).status_code != 401]
    assert opened == ["/healthz", "/readyz"]


def test_only_the_whole_token_is_accepted(start):
    client = start(http_token=TOKEN).client
    for wrong in (f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", "Bearer", TOKEN, "Basic a", "Basic"):
        assert client.get("/status", headers={"authorization": wrong}).status_code == 401
    assert client.get("/status", auth=(TOKEN, "")).status_code == 401
    assert client.get("/status", auth=("anyone", TOKEN)).status_code == 200
    proxied = {"authorization": f"bearer {TOKEN}", "host": "desk.test"}
    assert client.get("/status", headers=proxied).status_code == 200


def test_without_a_token_only_loopback_names_are_served(start):
    client = start().client
    hosts = ["localhost:1", "[::1]:1", "127.0.0.1", "a.test", "localhost.a.test", "127.0.0.1.test"]
    statuses = [client.get("/status", headers={"host": host}).status_code for host in hosts]
    assert statuses == [200, 200, 200, 403, 403, 403]


@pytest.mark.parametrize("token", [None, TOKEN])
def test_a_request_from_another_sites_page_is_refused(start, token):
    served = start(http_token=token)
    served.client.auth = ("", TOKEN)
    for headers in [
        {"origin": "http://other.test"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site", "sec-fetch-dest": "iframe"},
    ]:
        assert served.client.post("/events", json=EXAMPLE, headers=headers).status_code == 403
        assert served.client.get("/review", headers=headers).status_code == 403
    link = {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}
    assert served.client.get("/", headers=link).status_code == 200
    assert served.client.post("/events", json=EXAMPLE, headers=link).status_code == 403
    assert served.runner.router.queues() == []
    own = {"origin": served.url}
    assert served.client.post("/events", json=EXAMPLE, headers=own).status_code == 200
