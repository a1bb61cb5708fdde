import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb.drift.privacy import Screen

SCREEN = Screen(mute=[])
PRIVATE = st.one_of(
    st.emails(),
    st.uuids().map(str),
    st.dates().map(str),
    st.binary(min_size=16, max_size=64).map(bytes.hex),
    st.from_regex(r"\+?[0-9]{1,3}[ .-]\(?[0-9]{3}\)?[ .-][0-9]{3}[ .-]?[0-9]{4}", fullmatch=True),
    st.from_regex(r"[0-9]{4}([ -]?[0-9]{4}){3}", fullmatch=True),
)


@given(PRIVATE, st.sampled_from(["", "ask ", "请联系", "("]), st.sampled_from(["", " now", ")."]))
def test_no_piece_of_private_data_may_be_named(private, before, after):
    for piece in re.finditer(r"[^\W_]+", private):
        start, end = piece.span()
        assert not SCREEN.allows(before + private[:start], piece[0], private[end:] + after)


@pytest.mark.parametrize(
    "term", ["2FA", "ORA-12154", "v2.3.1", "Pixel 9", "macOS 10.15", "NullPointerException", "退款"]
)
def test_codes_and_versions_may_be_named_even_beside_private_data(term):
    assert SCREEN.allows("ada@example.com has ", term, " on card 4111 1111 1111 1111")


def test_muting_needs_no_spaces_in_scripts_without_them():
    screen = Screen(mute=["退款", " "])
    assert not screen.allows("申请", "退款", "失败")
    assert screen.allows("申请退款", "失败", "")
