import os
import pty

import pytest

from stream_nb import Settings
from stream_nb.runner import Runner
from tests.commands import Command
from tests.engine.streams import tickets

SWEPT = [f"T{number}" for number in range(120)]


def label(ticket_id, queue, actor, hour):
    return {"id": ticket_id, "label": queue, "actor": actor, "labeled_at": f"2024-05-01T{hour}:00Z"}


@pytest.fixture
def cli(tmp_path):
    """A bulk edit at noon lies between two good labels by the same account."""
    cli = Command(tmp_path)
    cli.run(*tickets(200), {"id": "W", "text": "[bold]parcel\x1b[2J late"})
    cli.run(label("T150", "fraud", "lead-1", "09"), label("T151", "fraud", "lead-1", "15"))
    cli.before = cli.labels
    cli.run(*(label(ticket_id, "misc", "lead-1", "12") for ticket_id in SWEPT))
    return cli


NOON = ("--actor", "lead-1", "--since", "2024-05-01T11:00Z", "--until", "2024-05-01 13:00")


def test_undo_only_previews_until_it_is_confirmed(cli):
    cli("undo", *NOON)
    assert ["T0", "misc", cli.before["T0"]] in [line.split() for line in cli.output.splitlines()]
    assert "and 20 more" in cli.output
    assert "Add --confirm" in cli.messages
    assert cli.labels["T0"] == "misc"
    [preview] = cli("undo", *NOON, "--confirm", "--json")
    assert preview["count"] == len(SWEPT)
    assert cli.labels == cli.before
    cli("undo", *NOON, "--confirm")
    assert "No such label" in cli.messages


@pytest.mark.parametrize(("answer", "queue"), [("y", "delivery"), ("n", "misc")])
def test_in_a_terminal_undo_asks(cli, answer, queue):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    with cli.start("undo", *NOON, "--ticket", "T0", stdin=terminal) as process:
        _, messages = process.communicate()
    os.close(keyboard)
    os.close(terminal)
    assert "on 1 ticket?" in messages
    assert (cli.labels["T0"], cli.labels["T1"]) == (queue, "misc")


def test_a_label_without_a_time_counts_from_when_it_came(cli):
    cli.run({"id": "W", "label": "misc", "actor": "lead-1"})
    cli("undo", "--actor", "lead-1", "--since", "1h", "--confirm")
    assert "on 1 ticket." in cli.messages
    assert "W" not in cli.labels


def test_a_misspelled_actor_is_shown_the_known_ones(cli):
    cli("undo", "--actor", "lead1")
    assert "'lead-1'" in cli.messages


@pytest.mark.parametrize(
    "span", [("--since", "soon"), ("--until", ""), ("--since", "1h", "--until", "2h")]
)
def test_a_span_that_makes_no_sense_is_refused(cli, span):
    cli("undo", "--actor", "lead-1", *span, "--confirm", exit_code=2)
    assert cli.labels["T0"] == "misc"


def test_a_ticket_shows_its_prediction_reasons_and_labels(cli):
    cli("undo", *NOON, "--confirm")
    [ticket] = cli("ticket", "T100", "--json")
    queue = cli.before["T100"]
    assert (ticket["label"], ticket["predicted"], ticket["explanation"]["label"]) == (queue,) * 3
    assert ticket["history"][-1] == {
        "label": "misc",
        "actor": "lead-1",
        "time": "2024-05-01T12:00:00Z",
        "undone": True,
    }
    cli("ticket", "T100")
    rows = [line.split() for line in cli.output.splitlines()]
    assert ["2024-05-01T12:00:00Z", "lead-1", "misc", "undone"] in rows
    assert ["Predicted", f"{queue},", "at", f"{ticket['confidence']:.0%}"] in rows
    assert any(row[1:2] == ["word"] and row[0] in ticket["text"] for row in rows)


def test_a_waiting_ticket_is_shown_beside_a_writer_and_its_text_stays_text(cli):
    with Runner(Settings(state=cli.state)):
        cli("ticket", "W")
    assert "[bold]parcel" in cli.output
    assert "\x1b" not in cli.output
    assert "none yet" in cli.output


def test_a_deleted_ticket_has_no_history(cli):
    cli.run({"id": "T0", "deleted": True})
    cli("ticket", "T0", exit_code=1)
    assert "no ticket with the id 'T0'" in cli.messages
