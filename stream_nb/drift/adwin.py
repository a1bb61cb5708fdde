"""river's ADWIN detector, without the rest of `river.drift`.

That package imports SciPy's statistics for another detector, which stalls the stream for half a
second and takes 60 MB.
"""

from functools import cache
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from river.drift import ADWIN


@cache
def load_adwin() -> type["ADWIN"]:
    import river

    spec = PathFinder.find_spec("river.drift.adwin", [str(Path(river.__file__).parent / "drift")])
    if spec is None or spec.loader is None:
        raise ImportError("river has no drift.adwin")
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    detector: type[ADWIN] = module.ADWIN
    return detector
