"""`inspect`, `export`, `queues`, and where settings come from."""

import subprocess
import sys

import pytest
from click.testing import CliRunner

from stream_nb.cli import main
from tests.commands import Command
from tests.engine.streams import TOPICS, tickets


@pytest.fixture
def command(tmp_path):
    command = Command(tmp_path)
    command.run(*tickets(300))
    return command


def shown(command, *arguments):
    return CliRunner().invoke(main, [*arguments, "--state", str(command.state)]).stdout


def test_inspect_shows_sizes_telling_terms_precision_and_thresholds(command):
    [report] = command("inspect", "--json")
    assert sum(queue["examples"] for queue in report["queues"]) == report["examples"] == 300
    for queue in report["queues"]:
        assert set(queue["terms"][:3]) <= set(TOPICS[queue["name"]].split())
        assert queue["precision"] > 0.9 > queue["threshold"]
    assert report["digest"] in shown(command, "inspect")


def test_a_queues_name_stays_text_in_the_terminal(command):
    command("queues", "rename", "cards", "[red]x\x1b[2J")
    for name in ("inspect", "queues"):
        assert "[red]x\ufffd[2J" in shown(command, name)


def test_train_reads_what_export_writes(command, tmp_path_factory):
    odd = {"id": "odd", "subject": "Grüße", "text": "a < b\nc", "fields": {"tags": ["a", "b"]}}
    command.run(odd | {"label": "login", "created_at": "2027-01-02T09:00:00Z"})
    exported, other = command("export"), Command(tmp_path_factory.mktemp("other"))
    other("train", other.file("examples.jsonl", *exported))
    assert other("export") == exported
    assert exported[-1].items() >= odd.items()
    assert {example["label"] for example in command("export", "--queue", "cards")} == {"cards"}


def test_queue_changes_last(command):
    command("queues", "rename", "cards", "plastic")
    command("queues", "merge", "login", "plastic")
    command("queues", "retire", "delivery")
    command.run({"id": "N", "text": "token", "label": "login"})
    assert set(command.labels.values()) == {"plastic", "billing"}
    assert command("predict", "--text", "parcel late")[0]["label"] != "delivery"


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["queues", "retire", "nowhere"], 1, "no queue"),
        (["queues", "merge", "cards"], 2, "FROM INTO"),
    ],
)
def test_a_wrong_queue_command_gets_one_message(command, arguments, code, message):
    command(*arguments, exit_code=code)
    assert message in command.messages


@pytest.mark.parametrize("arguments", [["inspect"], ["export"], ["queues", "retire", "a"]])
def test_a_missing_state_is_named_and_not_made(tmp_path, arguments):
    command = Command(tmp_path)
    command(*arguments, exit_code=1)
    assert "holds no model" in command.messages
    assert not command.state.exists()


def test_flags_outrank_variables_which_outrank_the_file(command, monkeypatch):
    def target(*flags):
        return command("inspect", "--json", "--config", config, *flags)[0]["target_precision"]

    config = command.file("settings.toml", "target_precision = 0.7")
    assert target() == 0.7
    monkeypatch.setenv("STREAM_NB_TARGET_PRECISION", "0.8")
    assert (target(), target("--target-precision", "0.95")) == (0.8, 0.95)


@pytest.mark.parametrize(
    ("line", "message"),
    [("target_precison = 0.7", "no such setting"), ("alpha = ", "not valid TOML")],
)
def test_a_bad_settings_file_gets_one_message(command, line, message):
    command("inspect", "--config", command.file("settings.toml", line), exit_code=1)
    assert message in command.messages


def test_help_loads_no_heavy_library():
    program = (
        "import stream_nb.cli as c, sys; c.main(['-h'], standalone_mode=0); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout
    assert "predict" in loaded
    assert not {"numba", "numpy", "river", "kafka", "pydantic"} & set(loaded.split())
