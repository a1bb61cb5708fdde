import os
import shutil
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest

from stream_nb.runner import Runner
from stream_nb.sample import events
from stream_nb.settings import Settings
from stream_nb.web.server import serving_runner

TOKEN = "a-token-for-these-tests"


@pytest.fixture
def start(tmp_path):
    """Start a real server on a free port, which has seen some of the sample."""
    with ExitStack() as stack:

        def start(tickets=0, **given):
            settings = Settings(**{"state": tmp_path / "state", "http": "0"} | given)
            runner = stack.enter_context(Runner(settings))
            url = stack.enter_context(serving_runner(runner, settings))
            runner.submit(list(events(tickets)))
            url = url.replace("0.0.0.0", "127.0.0.1")
            client = stack.enter_context(httpx.Client(base_url=url, trust_env=False, timeout=60))
            return SimpleNamespace(runner=runner, url=url, client=client)

        yield start


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        required = os.environ.get("STREAM_NB_REQUIRE_BROWSER") == "1"
        (pytest.fail if required else pytest.skip)("needs `chromium` on the PATH")
    from playwright.sync_api import sync_playwright

    # Names under .test lead to this machine, and no other name leads anywhere.
    names = "MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=[f"--host-resolver-rules={names}", "--no-proxy-server"]
        )
