import random

import pytest

from stream_nb.content import pack
from stream_nb.evaluation.export import Case
from stream_nb.evaluation.leaks import find_leaks


def suspects(values_of, weights=(1, 1, 1, 1)):
    chance, cases = random.Random(0), []
    for number, label in enumerate(chance.choices("abcd", weights, k=600)):
        fields = [("channel", chance.choice(["web", "phone"]))]
        fields += [("tested", value) for value in values_of(label, chance)]
        cases.append(Case(str(number), pack("", "text", fields), label=label))
    return [leak.field for leak in find_leaks(cases)]


@pytest.mark.parametrize(
    "values_of",
    [
        lambda label, chance: [label.upper()],
        lambda label, chance: [f"agent {label}{chance.randrange(15)}"],
        lambda label, chance: [label if chance.random() < 0.95 else chance.choice("abcd")],
        lambda label, chance: ["vip", f"tag {chance.randrange(9)}", f"team-{label}"],
        lambda label, chance: [label] if chance.random() < 0.2 else [],
    ],
    ids=["copy", "assignee", "nearly a copy", "one tag of several", "set on a few"],
)
def test_a_field_that_names_the_queue_is_found(values_of):
    assert suspects(values_of) == ["tested"]


@pytest.mark.parametrize(
    "values_of",
    [
        lambda label, chance: [str(chance.random())],
        lambda label, chance: [label if chance.random() < 0.6 else chance.choice("abcd")],
        lambda label, chance: ["early" if label in "ab" else "late"],
    ],
    ids=["identifier", "useful hint", "halves the choice"],
)
def test_an_ordinary_field_is_not(values_of):
    assert suspects(values_of) == []


def test_a_dominant_queue_makes_no_field_suspect():
    assert suspects(lambda label, chance: ["constant"], weights=(97, 1, 1, 1)) == []
