"""Fuzz one target with atheris. Further arguments go to libFuzzer.

    uv run --with atheris python -m tests.fuzz message -max_total_time=60
"""

import logging
import os
import sys
import tempfile
from pathlib import Path

import atheris

# Coverage is seen only in Python, so the kernels run uncompiled, with NumPy's bounds checks.
os.environ["NUMBA_DISABLE_JIT"] = "1"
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
