"""Writes under failures, limits and races."""

import re
import time
from email.utils import formatdate

import pytest

from stream_nb.changes import Undo
from stream_nb.errors import SettingsError
from tests.helpdesks.desks import CUSTOMER, TOKEN
from tests.helpdesks.loopback import Answer, Loopback, eventually
from tests.helpdesks.rig import HISTORY, PARCEL, REFUND, VAGUE, only
from tests.helpdesks.vendors import Freshdesk, GitHub, Jira, ServiceNow, Zendesk


def at_first_write(desk, act):
    """Let `act` see the next write, and answer it if it likes."""

    def interfere(request):
        if request.method == "GET" or "oauth" in request.path:
            return None
        desk.interfere = lambda request: None
        return act(request)

    desk.interfere = interfere


@only(GitHub)
@pytest.mark.parametrize(
    "limit",
    [
        lambda end: Answer(429, {}, {"retry-after": 2}),
        lambda end: Answer(503, {}, {"retry-after": formatdate(end + 1, usegmt=True)}),
        lambda end: Answer(
            403, {}, {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(end) + 1}
        ),
    ],
    ids=["seconds", "date", "reset"],
)
def test_a_rate_limit_holds_every_write_but_no_ticket_even_across_a_restart(rig, desk, limit):
    rig.start()
    at_first_write(desk, lambda request: limit(request.time + 1))
    first = rig.open(REFUND, queue=None)
    eventually(lambda: rig.delivery(first)["reason"])
    second = rig.open(PARCEL, queue=None)
    assert rig.stored(second)["decision"] == "auto"
    rig.start()
    assert [rig.outcome(ticket)["state"] for ticket in (first, second)] == ["sent", "sent"]
    assert desk.writes[1].time - desk.writes[0].time >= 1


@only(Zendesk)
def test_a_person_who_is_quicker_wins_through_the_conditional_write(rig, desk):
    rig.start()
    at_first_write(desk, lambda request: desk.change(desk.tickets[1], queues=["Login"]))
    ticket = rig.open(REFUND)
    assert rig.outcome(ticket)["state"] == "skipped"
    assert ticket.queues == ["Login"]


@only(Zendesk)
def test_an_unrelated_change_or_an_expired_token_only_delays_a_write(rig, desk):
    rig.start()
    desk.tokens_given += 1
    at_first_write(desk, lambda request: desk.change(desk.tickets[1], CUSTOMER))
    assert rig.outcome(rig.open(REFUND))["state"] == "sent"
    assert desk.tokens_given == 3


@only(GitHub)
def test_a_label_added_at_the_same_moment_makes_it_take_back_its_own(rig, desk):
    rig.start()
    at_first_write(desk, lambda request: desk.change(desk.tickets[1], queues=["Login"]))
    ticket = rig.open(REFUND, queue=None)
    assert rig.outcome(ticket)["state"] == "skipped"
    assert ticket.queues == ["Login"]


@only(GitHub, Jira)
def test_labels_that_name_no_queue_are_kept(rig, desk):
    desk.queues = {1: "area/a b", 2: "area/triage", 3: "bug"}
    rule = {"name": "all", "words": ["refund"], "queue": "area/a b"}
    history = [{"id": "h", "text": "x", "label": "area/a b"}]
    rig.start(history, rules=[rule], label_prefix="area/")
    ticket = desk.open(REFUND, age=0)
    ticket.queues = ["bug", "area/triage"]
    assert rig.outcome(rig.announce(ticket))["state"] == "sent"
    assert ticket.queues == ["bug", "area/a b"]


@only(Freshdesk)
@pytest.mark.parametrize(
    ("then", "state", "queue"), [(None, "sent", "Billing"), ("Intake", "failed", "Intake")]
)
def test_a_write_whose_answer_is_lost_is_not_made_twice(rig, desk, then, state, queue):
    def lose_the_answer(request):
        desk.answer_normally(request)
        if then:
            desk.change(desk.tickets[1], queues=[then])
        return Answer(None)

    rig.start()
    at_first_write(desk, lose_the_answer)
    ticket = rig.open(REFUND)
    assert rig.outcome(ticket)["state"] == state
    assert (ticket.queues, len(desk.writes)) == ([queue], 1)


@only(Jira)
def test_routing_goes_on_while_the_helpdesk_is_down_from_the_start(rig, desk):
    desk.interfere = lambda request: Answer(502, b"<html>")
    tickets = [rig.start().open(text) for text in (REFUND, PARCEL)]
    assert "502" in rig.problem
    assert rig.line.status()["counts"]["waiting"] == 2
    desk.interfere = lambda request: None
    assert [rig.outcome(ticket)["state"] for ticket in tickets] == ["sent", "sent"]
    eventually(lambda: rig.problem is None)


@only(Jira)
def test_a_refusal_is_listed_in_the_status_and_the_metrics_and_can_be_retried(rig, desk):
    desk.may_write = False
    web, ticket = rig.start().serve(), rig.open(REFUND)
    failure = rig.outcome(ticket)
    assert (failure["state"], len(desk.writes)) == ("failed", 1)
    assert "403" in failure["reason"]
    assert failure["reason"] in web.get("/status").text
    assert 'state="failed"} 1' in web.get("/metrics").text

    desk.may_write = True
    assert web.post("/outbox/retry", json={"key": failure["key"]}).json() == {"retried": 1}
    assert rig.outcome(ticket)["state"] == "sent"


@only(ServiceNow)
def test_a_write_that_is_passed_over_in_silence_is_a_failure(rig, desk):
    rig.start()
    at_first_write(desk, lambda request: Answer(200, {"result": desk.record(desk.tickets[1])}))
    assert "did not set the queue" in rig.outcome(rig.open(REFUND))["reason"]


@only(GitHub, Zendesk)
def test_a_queue_that_the_helpdesk_lacks_is_not_made(rig, desk):
    del desk.queues[102]
    assert "has no queue 'Billing'" in rig.outcome(rig.start().open(REFUND, queue=None))["reason"]
    assert not desk.writes


@only(Jira)
def test_the_hourly_limit_and_the_pause_outlive_a_restart(rig, desk):
    rig.start(max_writes_per_hour=2)
    tickets = [rig.open(REFUND) for _ in range(3)]
    eventually(lambda: rig.problem)
    rig.start(max_writes_per_hour=2)
    assert "limit of 2 writes" in eventually(lambda: rig.problem)
    rig.line.pause(True)
    rig.start()
    eventually(lambda: rig.problem is None)
    assert len(desk.writes) == 2
    rig.line.pause(False)
    assert rig.outcome(tickets[2])["state"] == "sent"


@only(Jira)
def test_writes_that_wait_are_not_made_once_write_back_is_off(rig, desk):
    rig.start().line.pause(True)
    ticket = rig.open(REFUND)
    rig.start(write_back=False).line.pause(False)
    time.sleep(0.2)
    assert (rig.delivery(ticket)["state"], desk.writes) == ("waiting", [])


@only(Jira)
@pytest.mark.parametrize(
    ("age", "reason"), [(3600, "before write-back"), (10**6, "max_ticket_age")]
)
def test_a_replayed_backlog_is_not_moved(rig, desk, age, reason):
    assert reason in rig.outcome(rig.start().open(REFUND, age=age))["reason"]
    assert not desk.writes


@only(Jira)
def test_a_ticket_that_grows_old_in_the_outbox_is_still_moved(rig, desk):
    rig.start().line.pause(True)
    ticket = rig.open(REFUND, age=5)
    ((key, job),) = rig.line.waiting().items()
    job.time = ticket.created
    rig.line.save(key, job)
    rig.start(max_ticket_age=1, ignore_actors=["another-bot"]).line.pause(False)
    assert rig.outcome(ticket)["state"] == "sent"
    assert rig.runner.router.settings.ignore_actors == ["another-bot", "account-901"]


@only(Zendesk)
def test_another_sources_ticket_of_the_same_number_moves_nothing(rig, desk):
    rig.start(id_prefix="zd-")
    ticket = desk.open(PARCEL, age=0)
    rig.runner.submit([{"id": ticket.number, "text": REFUND}])
    rig.helpdesk.move("1", "Login")
    assert (rig.line.deliveries(), rig.helpdesk.link("1")) == ([], None)
    rig.announce(ticket)
    eventually(lambda: ticket.queues == ["Shipping"])


@only(Zendesk)
@pytest.mark.parametrize(("text", "queue"), [(REFUND, "Intake"), (f"{PARCEL}?", "Shipping")])
def test_without_a_prefix_a_ticket_is_moved_only_if_it_is_the_one_predicted(rig, desk, text, queue):
    rig.start(intake_queues=["Intake"])
    ticket = desk.open(PARCEL, age=0)
    rig.runner.submit([{"id": ticket.number, "text": text}])
    rig.outcome(ticket)
    assert ticket.queues == [queue]


@only(Jira)
def test_only_a_tickets_first_prediction_counts(rig, desk):
    ticket = rig.start(rules=[]).open(REFUND)
    rig.start().runner.submit([{"id": rig.stored(ticket)["id"], "text": REFUND}])
    assert rig.outcome(ticket)["reason"] == "its first prediction was `unknown`"


@only(Jira)
def test_a_click_does_not_undo_a_later_move_in_the_helpdesk(rig, desk):
    ticket = rig.start().open(VAGUE)
    rig.line.pause(True)
    rig.helpdesk.move(rig.stored(ticket)["id"], "Shipping")
    desk.change(ticket, queues=["Login"])
    ticket.updated += 5
    rig.line.pause(False)
    assert rig.outcome(ticket)["state"] == "skipped"
    assert ticket.queues == ["Login"]


@only(Zendesk)
def test_a_click_that_is_not_written_is_not_undone_by_polling(rig, desk):
    web, ticket = rig.start(write_back=False).serve(), rig.open(VAGUE)
    web.post("/labels", json={"ids": ["1"], "label": "Login", "actor": "ada"}).raise_for_status()
    desk.change(ticket, CUSTOMER)
    ticket.updated += 5
    rig.poll()
    assert rig.stored(ticket)["label"] == "Login"


@only(Zendesk)
def test_a_click_that_is_undone_is_not_written_nor_learned_back_if_it_was(rig, desk):
    written, held = rig.start().open(VAGUE), rig.open(VAGUE)
    for ticket in (written, held):
        rig.line.pause(ticket is held)
        label = {"id": ticket.number, "label": "Login", "actor": "ada", "labeled_at": time.time()}
        rig.runner.submit([label])
        rig.helpdesk.move(str(ticket.number), "Login")
        assert rig.outcome(written)["state"] == "sent"
    rig.runner.change(Undo("ada"))
    rig.line.pause(False)
    assert rig.outcome(held)["state"] == "skipped"
    written.updated += 5
    rig.poll()
    assert rig.stored(written)["label"] is None


@only(GitHub)
def test_a_click_finds_a_ticket_that_came_from_a_file(rig, desk):
    tickets = [desk.open(VAGUE, "Billing", age=5000 - n) for n in range(5)]
    learned = {"id": desk.id_of(tickets[4]), "text": VAGUE, "label": "Billing"}
    rig.start([*HISTORY, learned]).helpdesk.move(learned["id"], "Login")
    assert rig.outcome(tickets[4])["state"] == "sent"
    assert [ticket.queues for ticket in tickets] == [["Billing"]] * 4 + [["Login"]]


@only(Zendesk)
def test_a_spot_check_is_not_moved_and_gets_the_note_of_any_review(rig, desk):
    history = [ticket | {"id": f"{ticket['id']}-{n}"} for n in range(100) for ticket in HISTORY]
    rig.start(history, rules=[], spot_checks=0.5, never_auto=["Login"], suggest=True)
    doubtful = rig.open(HISTORY[2]["text"])
    tickets = (rig.open(HISTORY[0]["text"]) for _ in range(200))
    checked = next(ticket for ticket in tickets if rig.stored(ticket)["why"] == "spot_check")
    for ticket in (checked, doubtful):
        assert (rig.outcome(ticket)["action"], ticket.queues) == ("note", ["Intake"])
        assert re.fullmatch(r"Suggested queues: \w+, \w+, \w+", ticket.notes[0][0])


@only(Jira)
def test_no_note_is_left_where_the_reporter_could_read_it(rig, desk):
    desk.kind = "software"
    assert "not be private" in rig.outcome(rig.start(suggest=True).open(VAGUE))["reason"]
    assert not desk.writes


@only(Zendesk)
def test_credentials_follow_no_redirect_and_reach_no_log_or_file(rig, desk, caplog):
    with Loopback(lambda request: Answer(200, {})) as elsewhere:
        rig.start()
        at_first_write(desk, lambda request: Answer(307, None, {"location": elsewhere.url}))
        assert "redirects are not followed" in rig.outcome(rig.open(REFUND))["reason"]
    rig.close()
    assert not elsewhere.requests
    stored = b"".join(path.read_bytes() for path in rig.state.iterdir() if path.is_file())
    for secret in (TOKEN, "access-1", rig.settings.webhook_secret.get_secret_value()):
        assert secret not in caplog.text
        assert secret.encode() not in stored


@only(GitHub)
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"format": "events"}, "name the helpdesk with --format"),
        ({"helpdesk_url": None}, "--helpdesk-url"),
        ({"helpdesk_token": None}, "STREAM_NB_HELPDESK_TOKEN"),
        ({"helpdesk_client_id": "a"}, "STREAM_NB_HELPDESK_CLIENT_SECRET"),
        ({"suggest": True}, "no private notes"),
        ({"label_column": "milestone.title"}, "--label-column"),
    ],
)
def test_settings_that_cannot_work_are_refused_at_the_start(rig, settings, message):
    with pytest.raises(SettingsError, match=message):
        rig.start(**settings)
