"""Find fields that give away the label, such as an assignee or a tag that triage adds."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Final

from stream_nb import content
from stream_nb.evaluation.export import Case
from stream_nb.evaluation.report import Leak

# A field is suspect if it alone names the queue this often,
MIN_ACCURACY: Final = 0.9
# with at most this share of the mistakes made by always naming the largest queue,
MAX_MISTAKES: Final = 0.25
# on enough tickets to rule out luck and to matter to the result.
MIN_TICKETS: Final = 20
MIN_SHARE: Final = 0.05

Labelled = tuple[str, list[str]]
"""A ticket's label, and its values of one field."""
Leaders = dict[str, tuple[int, list[tuple[str, int]]]]
"""For each value of a field: its tickets, and its two commonest queues with theirs."""


def _guess(label: str, values: list[str], leaders: Leaders) -> str | None:
    """The queue that the ticket's most telling value has on the other tickets."""
    best, best_purity = None, 0.0
    for value in values:
        total, queues = leaders[value]
        for queue, tickets in queues:
            # The ticket's own vote is left out, or an identifier would look perfect.
            purity = (tickets - (queue == label)) / total
            if purity > best_purity:
                best, best_purity = queue, purity
    return best


def _judge(field: str, tickets: list[Labelled], largest: str, needed: float) -> Leak | None:
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for label, values in tickets:
        for value in values:
            votes[value][label] += 1
    leaders = {value: (count.total(), count.most_common(2)) for value, count in votes.items()}
    guesses = [(label, _guess(label, values, leaders)) for label, values in tickets]
    guessed = [(label, guess) for label, guess in guesses if guess is not None]
    if len(guessed) < needed:
        return None
    mistakes = sum(label != guess for label, guess in guessed)
    plain_mistakes = sum(label != largest for label, _ in guessed)
    accuracy = 1 - mistakes / len(guessed)
    if accuracy < MIN_ACCURACY or mistakes >= MAX_MISTAKES * plain_mistakes:
        return None
    return Leak(field, len(guessed), accuracy)


def find_leaks(cases: Sequence[Case]) -> list[Leak]:
    sizes: Counter[str] = Counter()
    by_field: dict[str, list[Labelled]] = defaultdict(list)
    for case in cases:
        if case.label is not None:
            sizes[case.label] += 1
            for field, value in content.unpack(case.content)["fields"].items():
                by_field[field].append((case.label, [value] if isinstance(value, str) else value))
    largest, needed = max(sizes, key=sizes.__getitem__), max(MIN_TICKETS, MIN_SHARE * sizes.total())
    leaks = (_judge(field, tickets, largest, needed) for field, tickets in by_field.items())
    return sorted(filter(None, leaks), key=lambda leak: -leak.accuracy)
