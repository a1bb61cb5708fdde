import json
import signal
import socket
import time

import httpx
import pytest

from stream_nb.runner import Runner
from stream_nb.settings import Settings
from tests.commands import Command, lines
from tests.engine.streams import predictions, tickets

CARD = {"id": "T1", "text": "My card is lost", "label": "cards"}
BILL = {"id": "T2", "text": "The invoice is wrong", "label": "billing"}


@pytest.fixture
def cli(tmp_path):
    return Command(tmp_path)


def test_a_record_with_a_label_is_predicted_and_then_learned(cli):
    results = cli("run", cli.file("a.jsonl", CARD, BILL, {"id": "T3", "text": "lost card"}))
    assert [(r["id"], r["label"]) for r in results[::2]] == [("T1", None), ("T3", "cards")]
    assert "3 predictions, 0 alerts, 0 rejected records" in cli.messages
    assert "2 examples in 2 queues" in cli.messages


@pytest.mark.parametrize(("again", "predictions"), [("run", 2), ("train", 0)])
def test_a_file_read_again_does_not_undo_a_later_correction(cli, again, predictions):
    cli("run", cli.file("a.jsonl", CARD, BILL))
    cli.run({"id": "T1", "label": "fraud"})
    assert len(cli(again, cli.file("renamed.jsonl", CARD, BILL))) == predictions
    assert "read before" in cli.messages
    assert cli.labels == {"T1": "fraud", "T2": "billing"}


def test_a_run_that_is_killed_goes_on_where_it_stopped_and_marks_what_comes_twice(cli, tmp_path):
    stream = list(tickets(12_000, noise=0.3))
    files = cli.file("a.jsonl", *stream[:2000]), cli.file("b.jsonl", *stream[2000:])
    expected = predictions(Command(tmp_path / "undisturbed")("run", *files))
    written = []
    for lines_read in (3000, 3000):
        with cli.start("run", *files) as process:
            for number in range(lines_read):
                written.append(json.loads(process.stdout.readline()))
                if number == 1000:
                    time.sleep(0.6)  # So that a commit falls due.
            process.kill()
            written += [json.loads(line) for line in process.stdout if line.endswith("\n")]
    last = predictions(cli("run", *files))
    assert len(last) <= len(stream) - 2000
    first = {}
    for prediction in predictions(written) + last:
        is_marked = prediction.pop("repeat", False)
        assert is_marked or prediction["id"] not in first
        assert first.setdefault(prediction["id"], prediction) == prediction
    assert list(first.values()) == expected


def test_predictions_of_a_file_that_was_read_to_its_end_are_marked(cli):
    assert [r.get("repeat") for r in cli("run", cli.file("a.jsonl", CARD))] == [None]
    assert [r.get("repeat") for r in cli("run", cli.file("a.jsonl", CARD, BILL))] == [True, None]


def test_stdin_is_always_live(cli):
    for record in (CARD, CARD | {"label": "fraud"}, CARD):
        cli.run(record)
    assert cli.labels == {"T1": "cards"}


def test_a_sheet_can_come_through_stdin(cli):
    cli("train", "-", stdin="Text;Queue\nCard lost;cards\n")
    assert list(cli.labels.values()) == ["cards"]


def test_tickets_and_their_labels_may_be_in_two_exports(cli):
    labels = cli.file("labels.csv", "id,label", "1,cards", "2,billing")
    cli("train", labels, cli.file("tickets.csv", "id,text", "1,Card lost"))
    assert "Still waiting for their ticket: 1 label." in cli.messages
    assert cli.labels == {"1": "cards"}


def test_a_file_of_nothing_but_bad_records_fails_after_reporting_them(cli):
    results = cli("run", cli.file("a.jsonl", "{", "{"), exit_code=1)
    assert [result["type"] for result in results] == ["rejected"] * 2
    assert "2 of 2 records" in cli.messages


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere.jsonl"], "cannot read nowhere.jsonl: no such file"),
        (["--max-record-bytes", "lots"], "bad setting max_record_bytes"),
        (["--encoding", "klingon"], "bad setting encoding"),
        (["--closed-when", "a = ="], "not a JMESPath"),
    ],
)
def test_a_bad_argument_gets_one_message_and_nothing_is_applied(cli, arguments, cause):
    assert cli("run", cli.file("a.jsonl", CARD), *arguments, exit_code=1) == []
    [message] = cli.messages.splitlines()
    assert cause in message


@pytest.mark.parametrize("flag", ["--label-column", "--config", "--state"])
def test_a_flag_that_takes_one_value_cannot_be_given_twice(cli, flag):
    cli("train", cli.file("a.jsonl", CARD), flag, "queue", f"{flag}=priority", exit_code=2)
    assert f"{flag} takes one value" in cli.messages
    assert not cli.state.exists()


def test_a_repeatable_flag_can(cli):
    cli.run(CARD, flags=["--never-auto", "a", "--never-auto", "b", "--read-again", "--read-again"])
    assert cli.labels == {"T1": "cards"}


@pytest.mark.parametrize("command", ["export", "inspect", "run -"])
def test_a_full_output_device_gets_one_message(cli, command):
    cli.run(CARD)
    with open("/dev/full", "w") as full, cli.start(*command.split(), stdout=full) as process:
        _, messages = process.communicate(lines(BILL))
    [message] = messages.splitlines()
    assert process.returncode == 1
    assert "No space left" in message
    assert cli.labels == {"T1": "cards"}


def test_a_locked_state_folder_gets_one_message(cli):
    with Runner(Settings(state=cli.state)):
        cli("train", cli.file("a.jsonl", CARD), exit_code=1)
    [message] = cli.messages.splitlines()
    assert str(cli.state) in message


def test_a_corrupt_state_folder_gets_one_message_and_is_left_as_it_is(cli):
    cli.run(CARD)
    database = max(cli.state.iterdir(), key=lambda path: path.stat().st_size)
    database.write_bytes(b"not a database " * 100)
    cli("run", cli.file("a.jsonl", BILL), exit_code=1)
    [message] = cli.messages.splitlines()
    assert str(cli.state) in message
    assert database.read_bytes() == b"not a database " * 100


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_lone_line_is_answered_at_once_and_a_signal_stops_cleanly(cli, number):
    with cli.start("run", "-") as process:
        for record in (CARD, BILL):
            process.stdin.write(lines(record))
            process.stdin.flush()
            assert json.loads(process.stdout.readline())["id"] == record["id"]
        process.send_signal(number)
        assert process.wait(60) == 128 + number
        messages = process.stderr.read()
    assert "Stopped." in messages
    assert "Traceback" not in messages
    assert cli.labels == {"T1": "cards", "T2": "billing"}


def test_http_serves_the_model_that_stdin_is_teaching(cli):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    with cli.start("run", "-", "--http", address, "--no-http-auth") as process:
        process.stdin.write(lines(CARD))
        process.stdin.flush()
        process.stdout.readline()
        answer = httpx.post(f"http://{address}/predict", json={"text": "card"}, trust_env=False)
        process.stdin.close()
        assert process.wait(60) == 0
    assert answer.json()["label"] == "cards"


def test_an_export_that_is_refused_from_its_start_leaves_no_model(tmp_path):
    cli, export = Command(tmp_path), tmp_path / "tickets.csv"
    export.write_text("Id,Subject,Category,Group\n1,a,x,y\n")
    cli("train", export, "--max-examples", 50, exit_code=1)
    cli("predict", "--text", "card", exit_code=1)
    assert "holds no model" in cli.messages
    cli.run({"id": "T", "text": "card", "label": "cards"})
    cli("train", export, exit_code=1)
    assert len(cli.examples) == 1
