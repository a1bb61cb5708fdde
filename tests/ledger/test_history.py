"""A ticket's labels, and taking an actor's back."""

from hypothesis import given

from stream_nb import Router
from tests.engine import streams, twin


def label(ticket_id, name, actor, time):
    return {"id": ticket_id, "label": name, "actor": actor, "labeled_at": time}


def labels(router):
    return {example["id"]: example["label"] for example in router.examples()}


def desk():
    router = Router()
    router.handle({"id": name, "text": f"about {name}"} for name in "ABCD")
    router.handle(
        [
            *(label(name, "cards", "agent", 100) for name in "ACD"),
            *(label(name, "spam", "bulk", 200) for name in "ABC"),
            label("C", "spam", "agent", 300),
            label("D", "spam", "bulk", 900),
        ]
    )
    return router


def test_a_preview_changes_nothing_and_the_undo_does_what_it_said():
    router = desk()
    before, preview = labels(router), router.undo("bulk", 150, 250, preview=True)
    assert labels(router) == before
    assert [(t["id"], t["back_to"]) for t in preview["tickets"]] == [
        ("A", "cards"),
        ("B", None),
        ("C", "spam"),
    ]
    assert router.undo("bulk", 150, 250) == preview
    assert labels(router) == {"A": "cards", "C": "spam", "D": "spam"}
    assert [ticket["id"] for ticket in router.review()] == ["B"]
    assert router.undo("bulk", 150, 250)["count"] == 0


def test_history_outlasts_a_restart_and_a_resend_does_not_bring_an_undone_label_back(tmp_path):
    router = desk()
    router.undo("bulk")
    router.save(tmp_path)
    router = Router.load(tmp_path)
    router.handle([label("A", "spam", "bulk", 200)])
    assert router.ticket("A")["history"] == [
        {"label": "cards", "actor": "agent", "time": "1970-01-01T00:01:40Z", "undone": False},
        {"label": "spam", "actor": "bulk", "time": "1970-01-01T00:03:20Z", "undone": True},
    ]


def test_a_label_that_came_late_is_what_an_undo_goes_back_to():
    router = desk()
    router.handle([label("A", "login", "agent", 150)])
    assert labels(router)["A"] == "spam"
    router.undo("bulk")
    assert labels(router)["A"] == "login"


def test_history_is_bounded_and_a_delete_erases_it():
    router = desk()
    router.handle(label("A", f"q{n % 2}", "zebra", 1000 + n) for n in range(100))
    assert len(router.ticket("A")["history"]) == 16
    router.forget("A")
    assert "zebra" not in repr(router.engine.whole_state())


@given(streams.records)
def test_after_an_undo_the_tables_are_still_the_sum_of_the_ledger(records):
    router = Router()
    router.handle(records)
    router.undo("u")
    assert "u" not in [actor["actor"] for actor in router.engine.views.actors()]
    if (expected := twin.Tables(router)).is_exact:
        assert twin.cells_of(router) == expected.cells()
