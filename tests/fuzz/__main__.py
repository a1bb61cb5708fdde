"""Fuzz one target with atheris. Further arguments go to libFuzzer.

uv run --with atheris python -m tests.fuzz message -max_total_time=60
"""

import logging
import sys
import tempfile
from pathlib import Path

import atheris

# numba cannot compile instrumented code, so the kernels are loaded first. They check their own
# bounds, but give the search no coverage to steer by.
import stream_nb.text.tokens  # noqa: F401

with atheris.instrument_imports(include=["stream_nb", "stream_nb_connectors"]):
    from tests.fuzz.seeds import SEEDS
    from tests.fuzz.targets import TARGETS

name, *options = sys.argv[1:]
logging.disable()
with tempfile.TemporaryDirectory() as corpus:
    for number, seed in enumerate(SEEDS[name]):
        Path(corpus, str(number)).write_bytes(seed)
    atheris.Setup([sys.argv[0], corpus, *options], atheris.instrument_func(TARGETS[name]))
    atheris.Fuzz()
