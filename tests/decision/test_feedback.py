"""Precision at desks where what gets a label depends on what the router decided."""

import random

import pytest

from stream_nb import Router
from tests.engine.streams import predictions, tickets, unlabelled

STREAM = list(tickets(12_000, noise=0.4))

# The label that an automatic ticket gets, or None.
DESKS = {
    "every label": lambda true, said, noticed: true,
    "corrections only": lambda true, said, noticed: true if true != said else None,
    "half unnoticed": lambda true, said, noticed: true if true != said and noticed else None,
    "closed where they sit": lambda true, said, noticed: true if noticed else said,
}


def play(router, stream, desk=DESKS["every label"]):
    """Labels come a block late. Returns each ticket with its prediction, and the alerts."""
    chance, pairs, alerts, due = random.Random(0), [], [], []
    for start in range(0, len(stream), 40):
        block = stream[start : start + 40]
        results = router.handle([*map(unlabelled, block), *due])
        alerts += [r for r in results if r.get("details", {}).get("measure") == "held_back"]
        due = []
        for ticket, said in zip(block, predictions(results), strict=True):
            label, noticed = ticket["label"], chance.random() < 0.5
            if said["decision"] == "auto":
                label = desk(label, said["label"], noticed)
            due += [{"id": ticket["id"], "label": label}] if label else []
            pairs.append((ticket, said))
    return pairs, alerts


def rights(pairs, why="confident"):
    return [t["label"] == p["label"] for t, p in pairs if p["why"] == why]


def mean(values):
    return sum(values) / len(values)


@pytest.mark.parametrize("desk", DESKS)
def test_the_target_is_kept_and_reported_truly_at_every_kind_of_desk(desk):
    router = Router(sensitivity=0)
    pairs, _ = play(router, STREAM, DESKS[desk])
    right, status = rights(pairs), router.status()
    assert len(right) > 0.3 * len(pairs)
    assert mean(right) > 0.89
    assert status["verified"]
    assert status["precision"] == pytest.approx(mean(right[-2000:]), abs=0.04)
    assert 0.02 < len(rights(pairs, "spot_check")) / len(pairs) < 0.05


def test_spot_checks_become_fewer_and_depend_on_the_id_alone():
    router = Router(spot_checks=0.2, sensitivity=0)
    pairs, _ = play(router, STREAM)
    assert len(rights(pairs[-2000:], "spot_check")) < 0.6 * len(
        rights(pairs[1000:3000], "spot_check")
    )
    asked = [{"id": f"N{n}", "text": "card stolen pin"} for n in range(100)]
    first, again = router.handle(asked), router.handle(asked)
    assert {p["why"] for p in first} == {"confident", "spot_check"}
    assert [p["why"] for p in first] == [p["why"] for p in again]
    assert [p.get("repeat") for p in first + again] == [None] * 100 + [True] * 100
    assert {p["why"] for p in router.predict_many(asked)} == {"confident"}
    assert {t["id"] for t in router.review(100)} >= {
        p["id"] for p in first if p["why"] != "confident"
    }


def test_without_spot_checks_precision_is_unverified_and_corrections_do_not_make_it_zero():
    router = Router(spot_checks=0, sensitivity=0)
    pairs, _ = play(router, STREAM[:5000], DESKS["corrections only"])
    status = router.status()
    assert rights(pairs)
    assert not rights(pairs, "spot_check")
    assert (status["verified"], status["precision"]) == (False, None)
    assert "spot checks are off" in status["advice"][0]


def test_silence_is_no_evidence_however_long_it_lasts():
    router = Router(sensitivity=0)
    router.learn_many(STREAM[:3000])
    router.configure(label_wait="1d")
    before = router.status()["threshold"]
    router.handle(map(unlabelled, tickets(20_000, seed=1, noise=0.4, prefix="N")))
    status = router.status()
    assert status["threshold"] == pytest.approx(before, abs=0.03)
    assert (status["verified"], status["precision"]) == (False, None)
    assert "spot checks have been answered" in status["advice"][0]


def branded(count, seed, wrong):
    """A tenth of the tickets are of a brand whose labels are, this often, random."""
    chance = random.Random(seed)
    for ticket in tickets(count, seed, noise=0.1, prefix=f"B{seed}-"):
        brand = "new" if chance.random() < 0.1 else "old"
        if brand == "new" and chance.random() < wrong:
            ticket["label"] = chance.choice(["cards", "login", "billing", "delivery"])
        yield ticket | {"fields": {"brand": brand}}


def test_a_segment_that_falls_short_is_held_back_reported_once_and_comes_back():
    router = Router()
    play(router, list(branded(2000, 1, wrong=0)))
    pairs, alerts = play(router, list(branded(4000, 2, wrong=0.6)))
    assert [alert["details"]["segment"] for alert in alerts] == ["brand=new"]
    assert [held["name"] for held in router.status()["held_back"]] == ["brand=new"]
    assert {t["fields"]["brand"] for t, p in pairs if p["why"] == "held_back"} == {"new"}
    assert not rights([(t, p) for t, p in pairs[-2000:] if t["fields"]["brand"] == "new"])
    segments = {segment["name"]: segment for segment in router.segments()}
    assert segments["brand=new"]["precision"] < 0.9 < segments["brand=old"]["precision"]
    pairs, _ = play(router, list(branded(1500, 3, wrong=0)))
    assert not router.status()["held_back"]
    assert rights([(t, p) for t, p in pairs[-500:] if t["fields"]["brand"] == "new"])


def test_each_script_is_a_segment():
    router = Router()
    texts = {"a": "my card", "b": "моя карта", "c": "我的卡 iPhone", "d": "私のカード"}
    router.handle(
        {"id": f"{n}{q}", "text": t, "label": q} for n in range(200) for q, t in texts.items()
    )
    scripts = {f"script={name}" for name in ("Latin", "Cyrillic", "Han", "Japanese")}
    assert {segment["name"] for segment in router.segments()} == scripts


def test_a_delete_erases_the_name_of_its_segment():
    router = Router()
    router.handle(t | {"fields": {"customer": "zebra"}} for t in tickets(300))
    assert "customer=zebra" in [segment["name"] for segment in router.segments()]
    router.handle({"id": f"T{n}", "deleted": True} for n in range(300))
    assert not any(b"zebra" in value for value in router.engine.whole_state().model.values())


@pytest.mark.parametrize(
    ("count", "noise", "wrong", "said"),
    [
        (40, 0, 0, "too few predictions have been checked"),
        (3000, 0, 0.2, "Labels contradict each other"),
        (3000, 0.6, 0, "With a `target_precision` of"),
    ],
)
def test_the_status_says_why_little_is_automatic(count, noise, wrong, said):
    chance, router = random.Random(0), Router(sensitivity=0)
    router.handle(
        t | {"label": chance.choice("abcdefgh")} if chance.random() < wrong else t
        for t in tickets(count, noise=noise)
    )
    assert said in " ".join(router.status()["advice"])
