import random

import pytest

from stream_nb import Router
from stream_nb.content import pack
from stream_nb.decision.rules import Rules, _Matcher
from stream_nb.errors import SettingsError
from stream_nb.settings.engine import Rule
from tests.engine.streams import tickets

RULES = [
    {"name": "lawyers", "words": ["lawyer*", "legal action", "律师"], "queue": "legal"},
    {"name": "acme", "fields": {"brand": ["Acme", "Acme EU"]}, "only": ["billing", "delivery"]},
    {"name": "key accounts", "fields": {"customer": 42}, "review": True},
]


@pytest.fixture
def router():
    router = Router(rules=RULES, spot_checks=0)
    router.learn_many(tickets(500))
    return router


def brief(prediction):
    return prediction["label"], prediction["decision"], prediction["why"], prediction.get("rule")


@pytest.mark.parametrize(
    "text", ["card stolen, my LAWYERS will call", "legal\n action", "请律师来"]
)
def test_words_send_a_ticket_to_a_queue_that_has_no_example(router, text):
    assert brief(router.predict_one(text)) == ("legal", "auto", "rule", "lawyers")


@pytest.mark.parametrize("text", ["card stolen, illegal action", "card stolen, legal actions"])
def test_a_word_does_not_match_inside_another(router, text):
    assert "rule" not in router.predict_one(text)


def test_a_limit_lets_the_model_choose_among_its_queues(router):
    said = router.predict_one({"text": "card stolen pin parcel", "fields": {"Brand": "acme eu"}})
    assert brief(said) == ("delivery", "auto", "rule", "acme")
    assert [candidate["label"] for candidate in said["top"]] == ["delivery", "billing"]
    assert sum(candidate["probability"] for candidate in said["top"]) == pytest.approx(1, abs=1e-5)


def test_a_person_outranks_every_other_rule(router):
    ticket = {"text": "my lawyer", "fields": {"customer": 42}}
    assert brief(router.predict_one(ticket)) == ("legal", "review", "rule", "key accounts")
    router.configure(never_auto=["legal"])
    assert brief(router.predict_one("my lawyer"))[1:3] == ("review", "never_auto")


def test_rules_teach_nothing_and_have_their_own_precision(router):
    digest = router.digest()
    router.handle({"id": n, "text": "lawyer about my invoice"} for n in range(40))
    assert router.digest() == digest
    router.handle({"id": n, "label": "legal" if n % 4 else "billing"} for n in range(40))
    measured = router.rules()[0]
    assert (measured["matched"], measured["automatic"], measured["measured"]) == (40, 40, 40)
    assert measured["precision_interval"][0] < 0.75 < measured["precision_interval"][1]


def test_rules_are_stored_and_a_mistyped_queue_is_reported_with_the_nearest(router, tmp_path):
    router.configure(never_auto=["biling"])
    router.save(tmp_path)
    loaded = Router.load(tmp_path)
    assert loaded.predict_one("my lawyer")["label"] == "legal"
    assert "'biling'" in loaded.status()["advice"][0]
    assert "nearest queue is 'billing'" in loaded.status()["advice"][0]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ([{"name": "a", "queue": "x"}], "`words` or `fields`"),
        ([{"name": "a", "words": "x"}], "`queue` or `only`"),
        ([RULES[0], RULES[0]], "name of its own"),
    ],
)
def test_a_rule_that_says_too_little_is_refused(rules, message):
    with pytest.raises(SettingsError, match=message):
        Router(rules=rules)


def test_among_many_rules_each_matches_just_as_it_does_alone():
    chance, stems = random.Random(0), ["pay", "payment", "men", "a", "é", "律师", "师", "*"]

    def words(count):
        return [" ".join(chance.sample(stems, chance.randint(1, 2))) for _ in range(count)]

    for _ in range(300):
        rules = [
            Rule(
                name=f"r{n}",
                words=words(n % 3),
                fields={"tag": words(2)} if n < 3 else {},
                review=True,
            )
            for n in (0, 1, 2, 4, 5)
        ]
        text, tags = " ".join(words(2)), [("tag", tag) for tag in words(2)]
        first = next((r.name for r in rules if _Matcher(r).matches(text, set(tags))), None)
        ruling = Rules(rules).ruling(pack("", text, tags))
        assert (ruling and ruling.rule) == first


def test_of_many_unknown_queues_only_the_first_are_named(router):
    router.configure(rules=[], never_auto=[f"team {n}" for n in range(30)])
    *named, others = router.engine.views.unknown_queues()
    assert (len(named), others) == (10, "Other such names in the settings: 20.")
