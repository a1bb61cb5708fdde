import re

import pytest

from tests.commands import Command


@pytest.fixture
def cli(tmp_path):
    return Command(tmp_path)


def test_help_lists_flags_under_headings_with_defaults_that_can_be_typed(cli):
    cli("train", "--help")
    _, *parts = re.split(r"^(\w+):$", cli.output, flags=re.MULTILINE)
    under = dict(zip(parts[::2], parts[1::2], strict=True))
    assert list(under) == ["Options", "Inputs", "Routing", "Alerts", "Kafka", "General"]
    assert "--label-wait DURATION" in under["Routing"]
    assert "30d]" in under["Routing"]


@pytest.mark.parametrize("value", ["soon", "1.2.3d", "99999999999999d"])
def test_a_bad_length_of_time_is_told_how_to_write_one(cli, value):
    cli("settings", "--label-wait", value, exit_code=1)
    assert "label_wait: expected a length of time, such as 30s" in cli.messages


def test_a_misspelled_key_of_a_settings_file_is_told_the_right_one(cli):
    cli("inspect", "--config", cli.file("a.toml", "target-precision = 0.95"), exit_code=1)
    assert "no such setting (did you mean target_precision?)" in cli.messages


def test_a_rule_that_is_no_json_gets_an_example(cli):
    cli("inspect", "--rules", "vip", exit_code=1)
    assert 'expected JSON such as {"name"' in cli.messages
