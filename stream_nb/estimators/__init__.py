"""The textbook models as river classifiers, on the router's count table and formulas."""

from stream_nb.estimators.categorical import CategoricalNB
from stream_nb.estimators.complement import ComplementNB

__all__ = ["CategoricalNB", "ComplementNB"]
