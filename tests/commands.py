"""Run the command on a scratch state folder, in this process or in another."""

import json
import subprocess
import sys

from click.testing import CliRunner

from stream_nb.cli import main
from stream_nb.settings import Settings
from tests.store.folders import read_state


def lines(*records):
    return "".join((r if isinstance(r, str) else json.dumps(r)) + "\n" for r in records)


class Command:
    def __init__(self, folder):
        self.folder, self.state = folder, folder / "state"

    def __call__(self, *arguments, stdin=None, exit_code=0):
        arguments = [*map(str, arguments), "--state", str(self.state)]
        done = CliRunner().invoke(main, arguments, stdin, catch_exceptions=False)
        assert done.exit_code == exit_code, done.stderr
        self.output, self.messages = done.stdout, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]

    def run(self, *records, flags=()):
        return self("run", "-", *flags, stdin=lines(*records))

    def file(self, name, *records):
        path = self.folder / name
        path.write_text(lines(*records), encoding="utf-8")
        return path

    def start(self, *arguments, **pipes):
        command = [sys.executable, "-m", "stream_nb", *arguments, "--state", self.state]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | pipes
        return subprocess.Popen(command, text=True, **pipes)

    @property
    def examples(self):
        return list(read_state(Settings(state=self.state), ledger=True).examples())

    @property
    def labels(self):
        return {example["id"]: example["label"] for example in self.examples}
