import math
from collections import Counter

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb.tables.arithmetic import exp, ln, next_highest
from stream_nb.tables.counts import CELLS_USED, COUNT, TOTAL, count, find, header, read
from stream_nb.tables.storage import checksum, compacted, has_room, new_counts, widen, with_room

_has_room = numba.njit(lambda counts: has_room(counts, 1))
_count = numba.njit(lambda counts, key, queue, amount: count(counts, key, queue, amount))
_read = numba.njit(lambda counts, key, queue: read(counts, find(counts, key), COUNT, queue))
_total = numba.njit(lambda counts, key: header(counts, find(counts, key), TOTAL))


def counted(additions):
    counts = new_counts()
    for at, (key, queue, amount) in enumerate(additions):
        widen(counts, queue)
        if not _has_room(counts) or at % 25 == 24:
            counts = (compacted if at % 2 else with_room)(counts, 1)
        _count(counts, np.uint64(key), queue, amount)
    return counts


# These keys all want the same slot.
additions = st.tuples(st.integers(0, 3), st.integers(0, 12) | st.integers(0, 90), st.integers(1, 3))


@given(st.lists(additions, min_size=30, max_size=120), st.integers(0, 120))
def test_counts_are_those_of_a_dictionary_whatever_the_order(added, undone):
    changes = added + [(key, queue, -amount) for key, queue, amount in added[:undone]]
    counts, expected = counted(changes), Counter()
    for key, queue, amount in changes:
        expected[key, queue] += amount
    for (key, queue), amount in expected.items():
        assert _read(counts, np.uint64(key), queue) == amount
        assert _total(counts, np.uint64(key)) == sum(
            n for (k, _), n in expected.items() if k == key
        )
    assert checksum(counts) == checksum(counted(added[undone:][::-1]))


def test_a_table_that_is_emptied_gives_its_room_back():
    added = [(key << 24, queue, 1) for key in range(20) for queue in range(key * 4 + 1)]
    kept = [one for one in added if one[1] == 0 and one[0]]
    removed = [(key, queue, -1) for key, queue, _ in added if queue or not key]
    counts = compacted(counted(added + removed))
    assert checksum(counts) == checksum(counted(kept))
    assert counts.usage[CELLS_USED] < 2 * counted(kept).usage[CELLS_USED]
    assert not counts.cells[counts.usage[CELLS_USED] :].any()


def test_ln_and_exp_are_as_good_as_single_precision():
    both = numba.njit(lambda x: (ln(x), exp(-x)))
    for x in np.geomspace(1e-9, 50, 2000, dtype=np.float32):
        assert both(x) == pytest.approx((math.log(x), math.exp(-x)), rel=1e-5)


def test_values_are_ranked_highest_first_and_equal_ones_in_order():
    values, ranked = np.array([-1, 3, -1e30, 0, 3, -0.5], np.float32), [-1]
    following = numba.njit(lambda values, at: next_highest(values, at))
    for _ in values:
        ranked.append(following(values, ranked[-1]))
    assert ranked[1:] == [1, 4, 3, 5, 0, 2]
