import json

import msgspec
import numpy as np

from stream_nb.engine.predictions import Block, Listed, Predicted, to_dicts, to_structs
from stream_nb.results import Candidate, Prediction


def test_structs_have_the_keys_of_the_documented_dicts():
    assert ["type", *Predicted.__struct_fields__] == list(Prediction.__annotations__)
    assert list(Listed.__struct_fields__) == list(Candidate.__annotations__)


def test_padding_is_no_candidate_and_optional_keys_are_left_out():
    block = Block(
        ids=["full", "short", "none"],
        names=["cards", "login"],
        queues=np.array([1, 0, 0, -1, -1, -1]),
        chances=np.array([0.75, 0.25, 1, 0.5, 0, 0]),
        decisions=["review", "auto", "unknown"],
        whys=["unsure", "confident", "no_evidence"],
        versions=[7, 7, 8],
        rules={1: "vip"},
        repeats=[2],
        explanations=[],
        reasons=0,
    )
    full, short, none = dicts = to_dicts(block)
    assert json.loads(msgspec.json.encode(to_structs(block))) == dicts
    assert full.keys() == Prediction.__required_keys__
    assert [(c["label"], c["probability"]) for c in full["top"]] == [
        ("login", 0.75),
        ("cards", 0.25),
    ]
    assert short["top"] == [{"label": "cards", "probability": 1}]
    assert (short["label"], short["why"], short["rule"]) == ("cards", "rule", "vip")
    assert (none["label"], none["top"], none["repeat"]) == (None, [], True)
