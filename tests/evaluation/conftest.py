import json
import random

import pytest
from click.testing import CliRunner

from stream_nb.cli import main


@pytest.fixture(scope="session")
def make_tickets():
    """Synthetic labelled tickets. One word in three is typical of the ticket's queue."""

    def make(count, queues=("billing", "cards", "login", "shipping", "returns"), seed=0):
        chance = random.Random(seed)

        def word(queue):
            topic = queue if chance.random() < 1 / 3 else chance.randrange(len(queues))
            return f"w{topic}x{chance.randrange(6)}"

        labels = chance.choices(
            range(len(queues)), range(2 * len(queues), len(queues), -1), k=count
        )
        return [
            {
                "id": f"T{seed}-{number}",
                "text": " ".join(word(label) for _ in range(9)),
                "label": queues[label],
            }
            for number, label in enumerate(labels)
        ]

    return make


@pytest.fixture(scope="session")
def write(tmp_path_factory):
    def write(records, name="tickets.jsonl"):
        path = tmp_path_factory.mktemp("export") / name
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        return path

    return write


@pytest.fixture(scope="session")
def evaluate():
    return lambda *arguments, **options: CliRunner().invoke(
        main, ["evaluate", *map(str, arguments)], catch_exceptions=False, **options
    )


@pytest.fixture(scope="session")
def report_of(evaluate, write):
    def report_of(records, *arguments):
        result = evaluate(write(records), "--json", *arguments)
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    return report_of
