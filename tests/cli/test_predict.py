import csv
import json

import pytest

from tests.commands import Command


@pytest.fixture
def cli(tmp_path):
    cli = Command(tmp_path)
    export = ["Text,Queue", "My card is lost,cards", "The invoice is wrong,=billing"]
    cli("train", cli.file("export.csv", *export))
    return cli


def sheet(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_one_text_is_predicted_with_its_reasons(cli):
    [prediction] = cli("predict", "--text", "<p>Lost card</p>", "--explain")
    assert prediction["label"] == "cards"
    assert {"Lost", "card"} <= {reason["term"] for reason in prediction["reasons"]}
    assert "reasons" not in cli("predict", "--text", "Lost card")[0]


def test_nothing_is_learned_or_deleted(cli):
    before = cli.labels
    ticket = {"id": 1, "text": "invoice", "label": ["a", "b"]}
    [prediction] = cli("predict", cli.file("a.jsonl", ticket, {"id": min(before), "deleted": True}))
    assert prediction["label"] == "=billing"
    assert cli.labels == before


def test_a_sheet_keeps_each_row_beside_its_prediction_or_rejection(cli):
    rows = ["Id,Text,decision", "1,card café,mine", "2,too,many,cells", "3,,"]
    cli(
        "predict", cli.file("in.csv", *rows), "--explain", "--output", out := cli.folder / "out.csv"
    )
    first, second, third = sheet(out)
    assert (first["Text"], first["predicted_label"]) == ("card café", "cards")
    assert (first["decision"], first["decision (stream-nb)"]) == ("mine", "review")
    assert "card" in first["reasons"]
    assert "in.csv line 3" in second["rejection"]
    assert (third["Id"], third["decision (stream-nb)"]) == ("3", "unknown")


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(1)", " =1", "\t=1", "\r=1", "＝1"])
def test_no_text_name_or_label_becomes_a_formula(cli, text):
    tickets = cli.file("in.jsonl", {"id": 1, "text": f"{text} invoice;=2", text: [text]})
    cli("predict", tickets, "--output", out := cli.folder / "out.csv")
    [row] = sheet(out)
    assert (row["text"], row[f"'{text}"]) == (f"'{text} invoice;'=2", f"'{text}")
    assert row["predicted_label"] == "'=billing"


def test_results_can_go_to_a_json_lines_file(cli):
    out = cli.folder / "out.jsonl"
    assert cli("predict", cli.folder / "export.csv", "--output", out) == []
    labels = [json.loads(line)["label"] for line in out.read_text().splitlines()]
    assert labels == ["cards", "=billing"]


def test_a_failure_leaves_an_earlier_output_as_it_was(cli):
    out = cli.file("out.csv", "earlier")
    cli("predict", cli.file("in.jsonl", "{"), "--output", out, exit_code=1)
    assert out.read_text() == "earlier\n"
    assert not list(cli.folder.glob(".*"))


def test_the_output_never_replaces_an_input(cli):
    export = cli.folder / "export.csv"
    cli("predict", export, "--output", export, exit_code=2)
    assert export.read_text().startswith("Text,Queue")


def test_a_missing_model_is_reported(tmp_path):
    cli = Command(tmp_path)
    cli("predict", "--text", "card", exit_code=1)
    assert str(cli.state) in cli.messages
    assert not cli.state.exists()
