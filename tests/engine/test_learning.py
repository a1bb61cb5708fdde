"""Labels, queues and fields, as people use them."""

import random

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import CategoricalNB, ComplementNB, MultinomialNB

from stream_nb import Router
from stream_nb.changes import QueueChange
from stream_nb.errors import BadRecord, SettingsError
from tests.engine.streams import TOPICS, events, tickets, unlabelled

DAY = 86400


@pytest.fixture
def router():
    router = Router()
    router.learn_many(tickets(400))
    return router


def accuracy(router, asked):
    return np.mean(np.array(router.predict_many(asked).labels) == [t["label"] for t in asked])


def test_a_correction_takes_effect_on_the_very_next_ticket(router):
    ticket = {"id": "N", "text": "voucher expired", "label": "billing"}
    again = [{"id": n, "text": "voucher expired"} for n in (1, 2)]
    _, before, after = router.handle([ticket, again[0], {"id": "N", "label": "gifts"}, again[1]])
    assert (before["label"], after["label"]) == ("billing", "gifts")
    assert after["model_version"] == before["model_version"] + 1


def test_the_routers_own_labels_are_never_learned():
    router = Router(ignore_actors=["bot"])
    router.handle([{"id": 1, "text": "card", "label": "a", "actor": "bot"}])
    assert not list(router.examples())
    router.handle(
        [{"id": 1, "label": "b", "actor": "agent"}, {"id": 1, "label": "a", "actor": "bot"}]
    )
    assert router.ticket("1")["label"] == "b"


def test_a_label_is_rejected_when_its_wait_ends_but_not_while_the_reader_is_behind():
    def ticks(*days):
        return events({"id": f"d{day}", "text": "x", "created_at": day * DAY} for day in days)

    router = Router(label_wait="7d")
    router.handle([{"id": "lost", "label": "a", "labeled_at": DAY}])
    quiet = router.engine.process(ticks(1, 2, 90000, 3)) + router.engine.process(
        ticks(20, 21, 22), behind=True
    )
    assert {result["type"] for result in quiet} == {"prediction"}
    _, rejection = router.engine.process(ticks(23))
    assert (rejection["type"], rejection["source"]) == ("rejected", "record 1")


def test_a_reader_that_is_behind_has_its_thresholds_by_the_end_of_the_batch():
    router = Router()
    router.engine.process(events(tickets(600)), behind=True)
    assert router.status()["threshold"] is not None


def test_an_export_sorted_by_queue_is_learned_as_well_as_a_shuffled_one():
    many, asked = list(tickets(3000, noise=0.4)), list(tickets(1000, 1, 0.4))
    shuffled, ordered = Router(), Router()
    shuffled.learn_many(many)
    ordered.learn_many(sorted(many, key=lambda ticket: ticket["label"]))
    assert accuracy(ordered, asked) > accuracy(shuffled, asked) - 0.02
    assert ordered.predict_many(asked).confidences.mean() == pytest.approx(
        accuracy(ordered, asked), abs=0.06
    )


def test_a_small_sorted_export_of_many_queues_is_learned_nearly_as_well():
    def some(count):
        for queue in range(60):
            for _ in range(count):
                near = [f"w{(queue * 3 + chance.randrange(20)) % 180}" for _ in range(5)]
                yield {"text": " ".join([*near, "please help me"]), "label": str(queue)}

    chance, shuffled, ordered = random.Random(0), Router(), Router()
    many, asked = list(some(8)), list(some(30))
    ordered.learn_many(many)
    shuffled.learn_many(chance.sample(many, len(many)))
    # Unnoticed, its short runs would cost over ten points.
    assert accuracy(ordered, asked) > accuracy(shuffled, asked) - 0.05


def test_a_rename_is_at_once_lasts_and_takes_later_labels_along(router, tmp_path):
    earlier = router.predict_many(["card pin"])
    router.rename_queue("cards", "plastic")
    router.save(tmp_path)
    router = Router.load(tmp_path)
    router.learn_one({"id": "N", "text": "chip"}, "cards")
    assert router.predict_one("card pin")["label"] == router.ticket("N")["label"] == "plastic"
    assert earlier.labels == ["cards"]


def test_a_merge_is_at_once_and_can_move_its_examples_in_steps(router, tmp_path):
    sizes = {queue["name"]: queue["examples"] for queue in router.queues()}
    router.engine.change(QueueChange("merge", "cards", "billing"))
    assert "cards" not in [candidate["label"] for candidate in router.predict_one("card")["top"]]
    assert router.engine.settle(10) == sizes["cards"] - 10
    router.save(tmp_path)
    router = Router.load(tmp_path)
    assert router.engine.settle(1000) == 0
    router.learn_one("chip", "cards")
    assert router.predict_one("card pin")["label"] == "billing"
    assert router.queues()[0]["examples"] == sizes["cards"] + sizes["billing"] + 1


def test_a_retired_queue_refuses_labels_but_its_live_tickets_are_routed(router):
    router.retire_queue("cards")
    routed, refused = router.handle(
        [{"id": 1, "text": "card", "label": "cards"}, {"id": 1, "label": "cards"}]
    )
    assert routed["label"] in TOPICS.keys() - {"cards"}
    assert "retired" in refused["reason"]
    assert "cards" not in {example["label"] for example in router.examples()}
    with pytest.raises(BadRecord, match="retired"):
        router.learn_many(["parcel", "card"], ["delivery", "cards"])
    assert router.status()["examples"] == 400


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (QueueChange("rename", "nowhere", "x"), "no queue"),
        (QueueChange("rename", "cards", "login"), "merge"),
        (QueueChange("rename", "cards", " "), "second queue name"),
        (QueueChange("merge", "cards", "nowhere"), "no queue"),
    ],
)
def test_an_impossible_queue_change_changes_nothing(router, change, message):
    before = router.queues()
    with pytest.raises(SettingsError, match=message):
        router.engine.change(change)
    assert router.queues() == before


def test_letter_case_and_the_encoding_of_accents_do_not_make_a_new_queue():
    router = Router()
    router.learn_many(["a", "b", "c"], ["Café", "CAFÉ", "cafe\u0301 "])
    assert [(queue["name"], queue["examples"]) for queue in router.queues()] == [("Café", 3)]


def with_fields(extra):
    chance = random.Random(0)
    for ticket in tickets(3000, noise=0.5):
        hint = ticket["label"] if chance.random() < 0.4 else chance.choice(list(TOPICS))
        yield ticket | {"fields": {"product": hint} | extra(ticket, hint)}


@pytest.mark.parametrize(
    "extra",
    [
        lambda ticket, hint: {"reference": ticket["id"]},
        lambda ticket, hint: {f"copy {n}": f"{hint} {n}" for n in range(5)},
    ],
    ids=["identifier", "copies"],
)
def test_an_identifier_or_copies_of_a_field_change_neither_accuracy_nor_confidence(extra):
    def measure(many):
        made = Router().learn_many(many)
        right = np.array(made.labels) == [ticket["label"] for ticket in many]
        return right.mean(), made.confidences.mean()

    plain = measure(list(with_fields(lambda *_: {})))
    assert plain[0] > measure(list(tickets(3000, noise=0.5)))[0] + 0.01
    assert measure(list(with_fields(extra))) == pytest.approx(plain, abs=0.005)


def test_each_tag_of_a_list_is_evidence():
    router = Router()
    router.learn_many(
        [{"fields": {"tags": ["eu", tag]}} for tag in ["vip", "trial"] * 5], ["a", "b"] * 5
    )
    assert router.predict_one({"fields": {"tags": ["new", "TRIAL"]}})["label"] == "b"


def test_numbers_are_categories_unless_there_are_bins_which_a_saved_model_keeps(tmp_path):
    router, asked = Router(), {"fields": {"seats": 700}}
    router.learn_many([{"fields": {"seats": n}} for n in (2, 500, 3, 900)], ["small", "large"] * 2)
    assert router.predict_one(asked)["decision"] == "unknown"
    router.save(tmp_path)
    Router.load(tmp_path, bins={"seats": [100]}).save(tmp_path)
    assert Router.load(tmp_path).predict_one(asked)["label"] == "large"


@pytest.mark.parametrize(
    ("model", "peer"), [("textbook", ComplementNB), ("multinomial", MultinomialNB)]
)
def test_a_setting_selects_a_textbook_model_of_the_text(model, peer):
    many, asked = list(tickets(300, noise=0.5)), list(tickets(50, 1, 0.5))
    router, words = Router(model=model, alpha=0.5), CountVectorizer()
    router.learn_many(many)
    fitted = peer(alpha=0.5).fit(
        words.fit_transform(t["text"] for t in many), [t["label"] for t in many]
    )
    expected = fitted.predict_proba(words.transform(t["text"] for t in asked)).max(axis=1)
    assert router.predict_many(map(unlabelled, asked)).confidences == pytest.approx(
        expected, abs=1e-5
    )


def test_the_textbook_setting_scores_fields_as_categorical_nb_does():
    chance = np.random.default_rng(0)
    values, labels = chance.integers(0, [3, 5], (200, 2)), chance.integers(0, 3, 200)
    many = [{"fields": {"a": a, "b": b}} for a, b in values]
    router = Router(model="textbook")
    router.learn_many(many, labels)
    expected = CategoricalNB().fit(values, labels).predict_proba(values).max(axis=1)
    assert router.predict_many(many).confidences == pytest.approx(expected, abs=1e-5)
