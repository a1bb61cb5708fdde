"""The examples in the README and the docs work as written."""

import csv
import doctest
import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import click
import openpyxl
import pytest

from stream_nb import Router, Settings, sample
from stream_nb.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
# These install, serve without end, or need a broker. Tests of their own run them.
NOT_HERE = re.compile(
    r"--kafka|curl |pip install|docker |pytest|ruff |atheris|openssl|kafka-console"
    r"|tests\.kafka|benchmarks|desk\.toml|stream-nb notify|stream-nb serve|http-token"
)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    return "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The files that the examples name, and a trained state."""
    events = list(sample.events(400))
    labels = {event["id"]: event["label"] for event in events if "label" in event}
    rows = [["Id", "Description", "Channel", "Queue"]]
    rows += [[e["id"], e["text"], "email", labels.get(e["id"])] for e in events if "text" in e]
    for name in ("tickets.csv", "export.csv"):
        with (tmp_path / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row[:3])
    workbook.save(tmp_path / "backlog.xlsx")
    (tmp_path / "tickets.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    router = Router()
    router.handle(events)
    router.save(tmp_path / ".stream-nb")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@each_page
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "\n".join(blocks(page, "pycon"))
    examples = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    assert doctest.DocTestRunner().run(examples).failed == 0
    assert not blocks(page, "python"), "use a pycon block, so that it runs"


@each_page
def test_shell_examples_run(page, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for command in (command for command in commands(page) if not NOT_HERE.search(command)):
        done = subprocess.run(
            command.removeprefix("uv run "),
            shell=True,
            capture_output=True,
            env=os.environ | {"PATH": path},
        )
        assert done.returncode == 0, (command, done.stderr)


@each_page
def test_every_command_has_only_flags_that_exist(page):
    for command in commands(page):
        if found := re.search(r"(?:^|\s)stream-nb ([^|>]*)", command):
            name, *arguments = shlex.split(found[1], comments=True)
            assert main.get_command(click.Context(main), name).make_context(name, arguments)


@each_page
def test_settings_files_and_json_are_valid(page):
    for block in blocks(page, "toml"):
        assert Settings(**tomllib.loads(block))
    for block in blocks(page, "json"):
        assert json.loads("[" + block.replace("}\n{", "},{") + "]")


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_setting_is_in_the_docs():
    text = "".join(page.read_text("utf-8") for page in PAGES).lower().replace("-", "_")
    assert [name for name in Settings.model_fields if name not in text] == []
