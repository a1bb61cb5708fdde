"""Webhooks in any order, and queues' ids and names."""

import json
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_nb.integrations import NotAuthentic
from tests.helpdesks.loopback import Answer, eventually
from tests.helpdesks.rig import HISTORY, REFUND, VAGUE, only
from tests.helpdesks.vendors import Freshdesk, GitHub, Jira, ServiceNow, Zendesk


@only(GitHub, Jira, Zendesk)
def test_any_order_and_repetition_of_webhooks_ends_in_the_last_queue_chosen(rig, desk):
    rig.start()

    @settings(max_examples=15)
    @given(st.lists(st.integers(0, 2), max_size=4), st.permutations(range(3)))
    def check(extra, order):
        ticket = desk.open(REFUND, queue=None, age=30)
        webhooks = [desk.webhook(ticket, "created")]
        for queue in ("Shipping", "Login"):
            desk.change(ticket, queues=[queue])
            webhooks.append(desk.webhook(ticket, "moved"))
        for index in (*extra[:2], *order, *extra[2:]):
            rig.helpdesk.receive(*webhooks[index])
        assert rig.stored(ticket)["label"] == "Login"

    check()
    eventually(lambda: not rig.line.waiting())
    assert not desk.writes


@only(GitHub)
def test_a_replay_does_not_undo_a_change_of_the_same_second(rig, desk):
    ticket = rig.start().open(VAGUE, queue=None, age=30)
    desk.change(ticket, queues=["Shipping"])
    first = desk.webhook(ticket, "moved")
    rig.helpdesk.receive(*first)
    ticket.queues = ["Login"]
    rig.announce(ticket, "moved")
    rig.helpdesk.receive(*first)
    assert rig.stored(ticket)["label"] == "Login"


@only(GitHub)
def test_a_gitea_templates_label_that_overtakes_the_creation_does_no_harm(rig, desk):
    rig.start(format="gitea", helpdesk_url=None, write_back=False)
    ticket = desk.open(VAGUE, age=0)
    body = json.dumps(desk.payload(ticket, "label_updated")).encode()
    rig.helpdesk.receive(desk.sign(body), body)
    rig.announce(ticket)
    assert (rig.stored(ticket)["decision"], rig.stored(ticket)["label"]) == ("review", None)


@only(Zendesk)
def test_a_group_that_a_trigger_sets_on_arrival_is_an_intake(rig, desk):
    rig.start().line.pause(True)
    ticket = rig.open(REFUND, queue=None)
    ticket.queues = ["Login"]
    rig.announce(ticket, "moved").updated += 60
    rig.line.pause(False)
    assert rig.outcome(ticket)["state"] == "sent"
    assert rig.stored(ticket)["label"] is None


@only(Freshdesk)
def test_a_webhook_that_only_names_its_ticket_needs_the_api(rig, desk):
    rig.start(helpdesk_url=None, write_back=False)
    (rejection,) = rig.helpdesk.receive(*desk.webhook(desk.open(REFUND), "created"))
    assert "--helpdesk-url" in rejection["reason"]


@only(ServiceNow)
def test_a_deletion_by_the_printed_rule_erases_the_ticket(rig, desk):
    ticket = rig.start().open(VAGUE)
    assert rig.stored(ticket)
    body = json.dumps(desk.payload(ticket, "deleted") | {"deleted": True}).encode()
    rig.helpdesk.receive(desk.sign(body), body)
    assert rig.stored(ticket) is None


@only(Zendesk)
def test_a_signature_of_long_ago_is_refused(rig, desk):
    _, body = desk.webhook(desk.open(REFUND), "created")
    with pytest.raises(NotAuthentic, match="clock"):
        rig.start().helpdesk.receive(desk.sign(body, at=time.time() - 3600), body)


@only(GitHub)
def test_over_http_the_signature_stands_in_for_the_token(rig, desk):
    web = rig.start(http_auth=True).serve()
    ticket = desk.open(REFUND, queue=None, age=0)
    headers, body = desk.webhook(ticket, "created")

    def post(body):
        return web.post("/webhooks", content=body, headers=desk.sign(body))

    assert web.post("/webhooks", content=body).status_code == 401
    assert [post(bad).status_code for bad in (b"{", b"[]", b"payload=%7B%7D")] == [400] * 3
    assert post(b'{"zen": "A ping"}').json() == {"rejected": []}
    (rejection,) = post(body.replace(b'"created_at": "', b'"created_at": "x')).json()["rejected"]
    assert rejection["source"] == "GitHub webhook acme/desk 1"
    assert web.post("/webhooks", content=body, headers=headers).json() == {"rejected": []}
    assert rig.outcome(ticket)["state"] == "sent"


@only(GitHub)
def test_with_no_secret_no_webhook_is_taken(rig, desk):
    headers, body = desk.webhook(desk.open(REFUND), "created")
    web = rig.start(webhook_secret=None).serve()
    assert web.post("/webhooks", content=body, headers=headers).status_code == 401


@only(GitHub)
@pytest.mark.parametrize(("projects", "named"), [(["acme/desk"], "acme/other"), ([], "../../user")])
def test_a_payload_cannot_lead_it_to_another_path(rig, desk, projects, named):
    rig.start(helpdesk_project=projects)
    payload = desk.payload(desk.open(REFUND, queue=None, age=0), "created")
    body = json.dumps(payload | {"repository": {"full_name": named}}).encode()
    rig.helpdesk.receive(desk.sign(body), body)
    eventually(lambda: not rig.line.waiting())
    assert {r.path for r in desk.requests if "acme/desk" not in r.path} == {"/user"}
    assert not desk.writes


@only(GitHub)
def test_a_repository_that_a_webhook_named_is_polled_for_missed_ones(rig, desk):
    rig.start(helpdesk_project=[]).open(VAGUE, queue=None)
    missed, triaged = desk.open(REFUND, queue=None, age=0), desk.open(REFUND, queue=None, age=0)
    desk.change(triaged, queues=["Login"])
    triaged.updated += 5
    rig.poll()
    assert rig.outcome(missed)["state"] == "sent"
    assert (rig.stored(triaged)["label"], triaged.queues) == ("Login", ["Login"])


@only(Freshdesk)
def test_a_webhook_that_only_names_its_ticket_is_kept_until_that_is_read(rig, desk):
    rig.start()
    desk.interfere = lambda request: Answer(500)
    ticket = desk.open(REFUND, age=0)
    rig.helpdesk.receive(*desk.webhook(ticket, "created"))
    rig.close()
    desk.interfere = lambda request: Answer(403) if request.path.endswith("/tickets") else None
    assert rig.start().outcome(ticket)["state"] == "sent"
    assert "cannot poll" in eventually(lambda: rig.problem)


@only(Zendesk)
def test_a_model_of_ids_gets_names_and_follows_the_helpdesks_renames(rig, desk):
    def queues():
        return {queue["name"]: queue["examples"] for queue in rig.runner.router.queues()}

    by_id = [{"id": "a", "text": "x", "label": 102}, {"id": "b", "text": "y", "label": 104}]
    rig.start([*HISTORY[:2], *by_id])
    assert queues() == {"Billing": 2, "Shipping": 1, "Login": 1}

    desk.queues[103] = "Delivery"
    rig.start([{"id": "c", "text": "z", "label": 103}])
    assert queues() == {"Billing": 2, "Delivery": 2, "Login": 1}


@only(Zendesk)
def test_two_groups_of_one_name_stay_apart(rig, desk):
    desk.queues[104] = "billing"
    ticket = rig.start([]).open(VAGUE)
    rig.move(ticket, "Login")
    assert rig.stored(ticket)["label"] == "billing (104)"


@only(Zendesk)
def test_polling_misses_nothing_when_the_helpdesks_clock_is_behind(rig, desk, monkeypatch):
    behind = 3600
    monkeypatch.setattr(
        BaseHTTPRequestHandler, "date_time_string", lambda _: formatdate(time.time() - behind)
    )
    rig.start()
    ticket = desk.open(VAGUE, age=behind)
    rig.poll()
    assert rig.stored(ticket)
