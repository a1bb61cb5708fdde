import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

# Seeded, and with no deadline: a kernel's first call compiles it.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

# `pytest -m quick` runs all but these, and those that need another program or a download.
# Each is the start of a test's id. `pytest -m quick --durations 20` shows what else to add.
SLOW = (
    "tests/benchmarks/test_benchmarks.py::test_the_command",
    "tests/cli/test_demo_and_serve.py",
    "tests/cli/test_run.py",
    "tests/cli/test_ticket_and_undo.py",
    "tests/decision/test_feedback.py",
    "tests/decision/test_rules.py::test_among_many",
    "tests/decision/test_thresholds.py",
    "tests/drift/test_quiet.py",
    "tests/engine/test_edits.py",
    "tests/evaluation/test_as_run.py",
    "tests/evaluation/test_command.py",
    "tests/evaluation/test_findings.py",
    "tests/evaluation/test_page.py",
    "tests/files/test_every_format.py::test_memory",
    "tests/files/test_json_records.py",
    "tests/helpdesks/test_commands.py",
    "tests/helpdesks/test_every_vendor.py",
    "tests/helpdesks/test_intake.py",
    "tests/helpdesks/test_write_back.py",
    "tests/ledger/test_matching.py",
    "tests/notifications/test_notifications.py",
    "tests/store/test_access.py",
    "tests/store/test_damage.py",
    "tests/store/test_folder.py",
    "tests/test_docs.py::test_shell_examples_run",
    "tests/test_reported_faults.py",
    "tests/web/test_activity.py",
    "tests/web/test_api.py",
    "tests/web/test_bulk.py",
    "tests/web/test_changes.py",
    "tests/web/test_connections.py",
    "tests/web/test_manual.py",
)
NEEDS = {"kafka", "browser", "helpdesk"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        needs_more = NEEDS & {marker.name for marker in item.iter_markers()}
        if not (needs_more or "encoder" in item.fixturenames or item.nodeid.startswith(SLOW)):
            item.add_marker(pytest.mark.quick)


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


@pytest.fixture(scope="session")
def encoder():
    """The name of a real sentence model, which is downloaded once."""
    from stream_nb.encoder import load_encoder
    from stream_nb.errors import SettingsError

    name = "Xenova/all-MiniLM-L6-v2"
    try:
        load_encoder(name)
    except SettingsError as error:
        required = os.environ.get("STREAM_NB_REQUIRE_ENCODER") == "1"
        (pytest.fail if required else pytest.skip)(str(error))
    return name
