from random import Random

from tests.drift.streams import Row, alerts_on, tickets


def outcomes(count, name, error=0.1, relabel=None):
    random, rows = Random(name), []
    for i in range(count):
        queue = random.randrange(5)
        actual = queue if random.random() > error else (queue + random.randrange(1, 5)) % 5
        rows.append(Row(f"{name}{i}", queue=queue, actual=(relabel or {}).get(actual, actual)))
    return rows


def routed(count, name, review=0.2, doubt=0.5, weights=(1, 1, 1, 1, 1)):
    """Tickets that go to review have a confidence of `doubt`."""
    random, rows = Random(name), []
    for row in tickets(count, name):
        auto, (queue,) = random.random() > review, random.choices(range(5), weights)
        confidence = (0.9 if auto else doubt) + random.uniform(-0.05, 0.05)
        rows.append(row._replace(queue=queue, auto=auto, confidence=confidence))
    return rows


def test_a_risen_error_rate_alerts_once_with_misrouted_examples():
    later = outcomes(2000, "b", error=0.22)
    (alert,) = alerts_on(outcomes(3000, "a") + later)
    details = alert["details"]
    assert (alert["kind"], details["measure"], details["queue"]) == ("quality", "error_rate", None)
    assert details["before"] < 0.13 < 0.17 < details["now"]
    assert set(alert["examples"]) < {row.id for row in later[:600] if row.queue != row.actual}


def test_a_falling_error_rate_raises_nothing():
    assert alerts_on(outcomes(3000, "a", error=0.4) + outcomes(3000, "b")) == []


def test_swapped_queues_are_named_with_where_their_tickets_belong():
    alerts = alerts_on(outcomes(3000, "a") + outcomes(100, "b", relabel={1: 2, 2: 1}))
    found = {a["details"]["queue"]: next(iter(a["details"]["labels"])) for a in alerts}
    assert (found["cards"], found["login"]) == ("login", "cards")


def test_a_risen_review_share_alerts_without_labels():
    (alert,) = alerts_on(routed(3000, "a") + routed(2000, "b", review=0.4))
    assert (alert["kind"], alert["details"]["measure"]) == ("quality", "review_share")
    assert alert["ticket_id"].startswith("b")


def test_a_moving_threshold_is_not_drift_unless_automatic_routing_largely_stops():
    calm = routed(3000, "a", doubt=0.9)
    assert alerts_on(calm + routed(2000, "b", review=0.32, doubt=0.9)) == []
    assert len(alerts_on(calm + routed(2000, "b", review=1.0, doubt=0.9))) == 1


def test_a_queue_that_swells_alerts_once():
    (alert,) = alerts_on(routed(3000, "a") + routed(3000, "b", weights=(1, 6, 1, 1, 1)))
    shift = alert["details"]["shifts"][0]
    assert (alert["kind"], shift["queue"]) == ("queue_mix", "cards")
    assert shift["before"] < 0.25 < 0.4 < shift["now"]
    assert [queue["label"] for queue in alert["queues"]] == ["cards"]


def test_a_queue_that_dries_up_alerts():
    (alert,) = alerts_on(routed(3000, "a") + routed(1000, "b", weights=(1, 1, 1, 0, 1)))
    assert alert["message"].startswith("The share of refunds fell from")


def test_a_slight_shift_is_not_sharp():
    assert alerts_on(routed(3000, "a") + routed(6000, "b", weights=(1, 1.3, 1, 1, 1))) == []
