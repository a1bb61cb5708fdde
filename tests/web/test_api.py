import json
import math
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_nb.errors import StateError
from stream_nb.ports import Health
from stream_nb.sample import events
from stream_nb.store.folder import Folder
from stream_nb.web.bodies import MAX_RECORDS
from tests.store.folders import read_state

JSON = {"content-type": "application/json"}
INVOICE = {"text": "My invoice shows the wrong amount", "fields": {"channel": "web"}}


def test_a_prediction_is_the_routers_and_changes_nothing(start):
    served = start(300)
    before = served.runner.router.status()
    ticket = {"id": "N1", **INVOICE, "label": "app", "deleted": True}
    answer = served.client.post("/predict", json=ticket).json()
    assert answer == served.runner.router.predict_one({"id": "N1", **INVOICE})
    assert answer["label"] == "billing"
    assert served.runner.router.status() == before
    assert served.runner.router.ticket("N1") is None


def test_a_batch_is_answered_in_order_and_a_bad_ticket_is_rejected_alone(start):
    batch = [INVOICE, {"label": "app"}, {"text": ["secret"]}, {"text": "My parcel is a week late"}]
    response = start(300).client.post("/predict?explain=true", json=batch)
    first, empty, wrong, last = response.json()
    assert [(first["id"], first["label"]), (last["id"], last["label"])] == [
        ("1", "billing"),
        ("4", "shipping"),
    ]
    assert (empty["source"], wrong["source"]) == ("request record 2", "request record 3")
    assert "secret" not in response.text
    assert "parcel" in {reason["term"] for reason in last["reasons"]}
    total = sum(reason["contribution"] for reason in last["reasons"])
    assert math.isclose(total, last["margin"], abs_tol=1e-3)


def test_html_is_predicted_as_the_stream_would_read_it(start):
    client = start(300).client
    marked_up = {"text": '<div class="parcel courier"><p>My invoice is wrong</p></div>'}
    plain = client.post("/predict", json={"text": "My invoice is wrong"}).json()
    assert client.post("/predict", json=marked_up).json() == plain


def test_an_empty_model_answers_unknown(start):
    client = start().client
    answer = client.post("/predict?explain=true", json=INVOICE).json()
    assert (answer["label"], answer["decision"]) == (None, "unknown")
    assert client.post("/predict", json=[]).json() == []
    assert [client.get(path).json() for path in ("/queues", "/alerts", "/review")] == [[], [], []]


def test_a_ticket_is_routed_labelled_corrected_and_deleted(start):
    client = start().client

    def send(**record):
        return client.post("/events", json={"id": "a/../b?", **record}).json()["results"]

    def stored():
        return [t["label"] for t in client.get("/tickets", params={"id": "a/../b?"}).json()]

    assert [result["type"] for result in send(**INVOICE)] == ["prediction"]
    assert [ticket["id"] for ticket in client.get("/review").json()] == ["a/../b?"]
    send(label="app")
    assert (stored(), client.get("/review").json()) == (["app"], [])
    send(label="billing")
    assert [queue["name"] for queue in client.get("/queues").json()] == ["billing"]
    send(deleted=True)
    assert (stored(), client.get("/status").json()["examples"]) == ([], 0)


def test_records_keep_the_contracts_form_when_the_stream_has_a_mapping(start):
    client = start(format="jira").client
    client.post("/events", json=[{"id": 1, **INVOICE}, {"id": 1, "label": "billing"}])
    assert client.post("/predict", json=INVOICE).json()["label"] == "billing"


def test_json_lines_are_taken_and_their_alerts_listed(start):
    client = start().client
    lines = "\r\n".join(map(json.dumps, events())) + "\n\n"
    headers = {"content-type": "application/x-ndjson"}
    results = client.post("/events", content=lines, headers=headers).json()["results"]
    raised = [result for result in results if result["type"] == "alert"]
    assert raised
    assert client.get("/alerts").json() == raised[::-1]


@pytest.mark.parametrize("path", ["/predict", "/events"])
def test_a_bad_line_is_rejected_alone(start, path):
    lines = [b'{"id": 1, "text": "a"}', b'{"text": "secret', b"7", b'"\xff"', b"{}, {}", b"[" * 999]
    body = b"\n".join([*lines, b'{"id": 2, "text": "b", "fields": {"n": NaN}}'])
    headers = {"content-type": "application/x-ndjson"}
    response = start().client.post(path, content=body, headers=headers)
    results = response.json()["results"] if path == "/events" else response.json()
    places = [result.get("id") or result["source"] for result in results]
    assert places == ["1", *(f"request record {number}" for number in range(2, 7)), "2"]
    assert "secret" not in response.text


def test_a_helpdesks_payload_is_told_where_it_belongs(start):
    served = start()
    issue = {"id": "10001", "key": "S-1", "fields": {"summary": "secret"}}
    response = served.client.post(
        "/events", json={"webhookEvent": "jira:issue_created", "issue": issue}
    )
    assert response.status_code == 422
    assert "POST /webhooks, and start with --format jira" in response.text
    assert "secret" not in response.text
    assert served.runner.router.status()["waiting_tickets"] == 0


def test_an_acknowledged_write_is_already_in_the_state_folder(start):
    served = start()
    served.client.post("/events", json={"id": 1, **INVOICE, "label": "billing"})
    assert read_state(served.runner.router.settings).predict_one(INVOICE)["label"] == "billing"


def test_a_write_that_cannot_be_stored_is_not_acknowledged_and_can_be_retried(start, monkeypatch):
    client, record = start().client, {"id": 1, **INVOICE, "label": "billing"}

    refusal = {"detail": "the disk is full", "stored": 0, "results": []}

    def write(*_):
        raise StateError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(Folder, "write", write)
        response = client.post("/events", json=record)
        assert client.get("/status").json()["examples"] == 0
        readiness = client.get("/readyz")
        assert readiness.status_code == 503
        assert "disk" not in readiness.text  # It needs no token, and a fault may name a path.
        assert client.get("/status").json()["fault"] == "the disk is full"
        assert client.post("/predict", json=INVOICE).status_code == 200
    assert (response.status_code, response.json()) == (503, refusal)
    assert client.post("/events", json=record).status_code == 200
    assert client.get("/status").json()["examples"] == 1


def test_events_fail_only_when_every_record_is_malformed(start):
    client = start().client
    alone = client.post("/events", json=INVOICE)
    mixed = client.post("/events", json=[INVOICE, {"id": 1, **INVOICE}])
    assert (alone.status_code, mixed.status_code) == (422, 200)
    assert "`id` is missing" in alone.json()["results"][0]["reason"]
    assert [result["type"] for result in mixed.json()["results"]] == ["rejected", "prediction"]


def test_bad_requests_get_a_reason_that_does_not_repeat_the_ticket(start):
    client = start(http_max_body=50_000, max_record_bytes=1000).client
    for body, headers, status, reason in [
        (b'{"text": "secret', JSON, 400, "not valid JSON"),
        (b"", JSON, 400, "not valid JSON"),
        (b'{"text": "secret \xff"}', JSON, 400, "UTF-8"),
        (b'"secret"', JSON, 400, "expected a JSON object"),
        (b"[" * 40_000, JSON, 400, "nested too deeply"),
        (b'{"text": "secret"}', {"content-type": "text/plain"}, 415, "application/json"),
        (b'{"text": "%s"}' % (b"secret " * 10_000), JSON, 413, "--http-max-body"),
        (iter([b" " * 30_000] * 2), JSON, 413, "--http-max-body"),
        (b"[%s{}]" % (b"{}," * MAX_RECORDS), JSON, 413, f"at most {MAX_RECORDS}"),
        (b'{"text": "%s"}' % (b"secret " * 200), JSON, 422, "too large"),
        (b'{"text": {"secret": 1}}', JSON, 422, "text"),
    ]:
        response = client.post("/predict", content=body, headers=headers)
        assert response.status_code == status, reason
        assert reason in response.json()["detail"]
        assert "secret" not in response.text
    assert "`limit`" in client.get("/alerts?limit=0").json()["detail"]


def test_no_record_causes_a_server_error(start):
    client = start(50).client
    text = st.text(st.characters(), max_size=8)
    values = st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | text,
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(text, inner, max_size=2),
        max_leaves=4,
    )
    keys = ["subject", "text", "fields", "label", "created_at", "deleted", "op", "after", "payload"]
    records = st.fixed_dictionaries(
        {"id": text | values}, optional=dict.fromkeys(keys, text | values)
    )

    @settings(max_examples=60)
    @given(st.lists(records, max_size=3))
    def check(batch):
        body = json.dumps(batch)
        answers = client.post("/predict?explain=true", content=body, headers=JSON).json()
        assert len(answers) == len(batch)
        assert client.post("/events", content=body, headers=JSON).status_code in (200, 422)
        for path in ("/review", "/queues", "/traffic"):
            assert client.get(path).status_code == 200

    check()


def test_a_busy_router_holds_up_predictions_but_not_health_checks(start):
    served = start(300)
    answers = []
    asking = threading.Thread(
        target=lambda: answers.append(served.client.post("/predict", json=INVOICE).json())
    )
    with served.runner.router.engine.lock:
        asking.start()
        for path in ("/healthz", "/readyz") * 10:
            assert served.client.get(path).status_code == 200
        assert not answers
    asking.join()
    assert answers[0]["label"] == "billing"


def test_a_worker_that_is_catching_up_is_live_but_does_not_predict(start):
    served = start()
    served.runner.health = lambda: Health(
        "router", ready=False, lag={"tickets": 7}, has_model=False
    )
    assert served.client.get("/healthz").status_code == 200
    assert served.client.get("/readyz").status_code == 503
    assert served.client.post("/predict", json=INVOICE).status_code == 503
    assert served.client.get("/status").json()["lag"] == {"tickets": 7}


@pytest.mark.parametrize("path", ["/predict", "/events"])
def test_the_references_examples_work(start, path):
    client = start().client
    body = client.get("/openapi.json").json()["paths"][path]["post"]["requestBody"]
    for example in body["content"]["application/json"]["examples"].values():
        response = client.post(path, json=example["value"])
        assert response.status_code == 200
        assert "rejected" not in response.text
