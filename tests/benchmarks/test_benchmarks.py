import json
from itertools import islice

import pytest
from click.testing import CliRunner

from benchmarks import synthetic
from benchmarks.__main__ import main
from benchmarks.ticket_sets import TicketSet, labels_of, load, write_lines
from stream_nb import Settings

pytest.importorskip("vowpalwabbit", reason="needs the `benchmarks` dependency group")

from benchmarks import races
from benchmarks.jobs import Contender, Job
from benchmarks.peers import VowpalWabbit


@pytest.fixture(scope="module")
def tickets():
    return TicketSet("synthetic", list(synthetic.tickets(400, queues=4)))


def test_no_contender_meets_a_ticket_twice_or_one_that_it_trained_on(tickets):
    met = {"ours": [], "peer": []}

    def contender(name):
        return Contender(name, lambda batch, labels: met[name].extend(batch) or labels)

    ours, _ = races.race(Job("job", (1, 1), contender("ours"), [contender("peer")]), tickets)
    ids = [ticket["id"] for ticket in met["ours"]]
    assert met["ours"] == met["peer"]
    assert len(ids) == len(set(ids) - {ticket["id"] for ticket in tickets.train}) > 150
    assert not any("label" in ticket for ticket in met["ours"])
    assert len(ours.seconds) == races.ROUNDS


def test_vowpal_wabbit_predicts_before_it_learns(tickets):
    model = VowpalWabbit(tickets.queues)
    for ticket in tickets.train:
        ticket = ticket | {"text": ticket["text"] + " a|b c:d\ne"}
        assert model.predict(ticket) == model.predict_then_learn(ticket, ticket["label"])
    right = [model.predict(t) == t["label"] for t in tickets.unseen]
    assert sum(right) > 0.6 * len(right)


def test_spliced_tickets_are_new(tickets):
    spliced = list(tickets.spliced(1000))
    assert len({ticket["id"] for ticket in spliced}) == 1000
    assert len({t["text"] for t in spliced} - {t["text"] for t in tickets.tickets}) > 900


def test_a_file_keeps_its_whole_texts_and_is_mixed_if_sorted(tickets, tmp_path):
    rows = sorted(tickets.tickets, key=lambda ticket: ticket["label"])
    rows[0] = rows[0] | {"text": "word " * 2000}
    loaded = load(write_lines(tmp_path / "sorted.jsonl", rows), Settings())
    assert sorted(map(json.dumps, loaded.tickets)) == sorted(map(json.dumps, rows))
    assert len(set(labels_of(islice(loaded.train, 40)))) == 4


def test_the_command_prints_a_row_for_each_job_and_draws_the_chart(tickets, tmp_path):
    file, chart = write_lines(tmp_path / "own.jsonl", tickets.tickets), tmp_path / "speed.svg"
    sections = [f"--section={name}" for name in ("throughput", "estimators", "growth", "rest")]
    arguments = [str(file), *sections, "--scale=0.002", f"--chart={chart}"]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    rows = [line.strip("| ").split(" | ") for line in result.stdout.splitlines()]
    accuracies = {row[0]: float(row[3].split()[0]) for row in rows if row[1:2] == ["own"]}
    assert len(accuracies) == 6
    assert accuracies["`Router.predict_many`"] == accuracies["`Router.predict_one`"] > 0.6
    for expected in ("100 to 1,000 queues", "`queues merge`", "Read .xlsx", "Read jira records"):
        assert expected in result.stdout
    assert "Router.learn_one" in chart.read_text()
