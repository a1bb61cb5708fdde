"""Fuzz one target with atheris. Further arguments go to libFuzzer.

    uv run --with atheris python -m tests.fuzz message -max_total_time=60
"""

import logging
import sys
import tempfile
from pathlib import Path

import atheris

# numba cannot compile instrumented functions. Its kernels check their own bounds instead.
with atheris.instrument_imports(include=["stream_nb.decoding", "stream_nb_connectors", "stream_nb.events"]):
    from tests.fuzz.seeds import SEEDS
    from tests.fuzz.targets import TARGETS

name, *options = sys.argv[1:]
logging.disable()
with tempfile.TemporaryDirectory() as corpus:
    for number, seed in enumerate(SEEDS[name]):
        Path(corpus, str(number)).write_bytes(seed)
    atheris.Setup([sys.argv[0], corpus, *options], atheris.instrument_func(TARGETS[name]))
    atheris.Fuzz()
