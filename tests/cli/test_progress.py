import io
import sys

import pytest

from stream_nb.cli import progress


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_bar_is_drawn_on_a_terminal_only(monkeypatch, is_terminal):
    stderr = io.StringIO()
    stderr.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stderr)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    with progress.progress_bar("Reading") as report:
        report(1, 4)
    assert ("25%" in stderr.getvalue()) == is_terminal
