"""Data frames in and out, from any library that river takes."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from river.utils.dataframe import into_frame, into_series, to_native_series


def _is_sparse(frame: Any) -> bool:
    """Whether it is a sparse pandas frame in which the unstored cells stand for nothing."""
    return hasattr(frame, "sparse") and all(
        dtype.fill_value == 0 or dtype.fill_value != dtype.fill_value for dtype in frame.dtypes
    )


def dense_rows(frame: Any) -> Iterator[dict[Hashable, Any]]:
    """Each row as a dict."""
    wrapped = into_frame(frame.sparse.to_dense() if hasattr(frame, "sparse") else frame)
    names = wrapped.columns
    for row in wrapped.iter_rows() if names else [()] * len(wrapped):
        yield dict(zip(names, row, strict=True))


def sparse_rows(frame: Any) -> Iterator[dict[Hashable, Any]]:
    """Each row as a dict, which may leave out the zeros."""
    if not _is_sparse(frame) or frame.empty:
        yield from dense_rows(frame)
        return
    matrix, names = frame.sparse.to_coo().tocsr(), list(frame.columns)
    features, values = [names[column] for column in matrix.indices], matrix.data.tolist()
    for start, end in pairwise(matrix.indptr.tolist()):
        yield dict(zip(features[start:end], values[start:end], strict=True))


def values_of(series: Any, name: str, length: int) -> list[Any]:
    """A series, array or list of one value for each row."""
    if isinstance(series, Sequence | np.ndarray):
        values = series.tolist() if isinstance(series, np.ndarray) else list(series)
    elif (wrapped := into_series(series)).null_count():
        raise ValueError(f"`{name}` lacks {wrapped.null_count()} values, expected one in each row")
    else:
        values = wrapped.to_list()
    if len(values) != length:
        raise ValueError(f"`{name}` has {len(values)} values, expected {length}: one for each row")
    return values


def label_series(labels: list[Any], like: Any) -> Any:
    frame = into_frame(like)
    if frame.implementation.is_pandas_like() and len(set(map(type, labels))) > 1:
        # pandas would otherwise turn the labels 1 and 2.5 into floats.
        return to_native_series(np.fromiter(labels, object), name=None, like=frame)
    return to_native_series(labels, name=None, like=frame)
