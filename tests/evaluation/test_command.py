import csv
import json
import random
import tempfile
from collections import Counter

import numpy as np
import pytest
from sklearn import metrics, naive_bayes
from sklearn.feature_extraction.text import CountVectorizer

from stream_nb import Router, sample
from stream_nb.evaluation import spool
from tests.commands import Command


def by_name(models):
    return {model["name"]: model for model in models}


def predictions(router, tickets):
    return [result for result in router.handle(tickets) if result["type"] == "prediction"]


def marked(tickets, split):
    return [ticket | {"split": split} for ticket in tickets]


def test_the_routers_figures_are_those_of_predicting_before_learning(make_tickets, report_of):
    tickets = make_tickets(1500)
    report = report_of(tickets, "--costs", "cards=4")
    said = predictions(Router(costs={"cards": 4}), tickets)
    truth, predicted = [t["label"] for t in tickets], [p["label"] or "" for p in said]
    right, auto = np.equal(truth, predicted), np.array([p["decision"] == "auto" for p in said])
    in_top = [t in [c["label"] for c in p["top"]] for t, p in zip(truth, said, strict=True)]
    costs = np.where(np.equal(truth, "cards"), 4, 1) * ~right
    expected = {
        "accuracy": metrics.accuracy_score(truth, predicted),
        "macro_f1": metrics.f1_score(truth, predicted, labels=list(set(truth)), average="macro"),
        "top3_accuracy": np.mean(in_top),
        "auto_share": auto.mean(),
        "auto_precision": right[auto].mean(),
        "cost": costs.mean(),
    }
    assert {key: report["router"][key] for key in expected} == pytest.approx(expected)
    assert report["recent_accuracy"] == pytest.approx(right[1200:].mean())
    automation = {row["target_precision"]: row for row in report["automation"]}
    assert automation[0.9]["cost"] == pytest.approx((costs * auto).mean())
    strict = predictions(Router(costs={"cards": 4}, target_precision=0.95), tickets)
    assert automation[0.95]["tickets"] == sum(p["decision"] == "auto" for p in strict)
    assert automation[0.95]["share"] < automation[0.9]["share"]


def test_the_baselines_score_as_scikit_learns_do(make_tickets, report_of):
    chance, tickets = random.Random(0), make_tickets(1000)
    for ticket in tickets:
        ticket["fields"] = {"size": len(ticket["label"]) // 2 + chance.randrange(3) - 2}
    train, test = tickets[:700], tickets[700:]
    report = report_of(marked(train, "train") + marked(test, " Test"), "--alpha", "0.5")
    words = CountVectorizer().fit_transform([ticket["text"] for ticket in tickets])
    sizes = np.array([[ticket["fields"]["size"]] for ticket in tickets])
    labels = np.array([ticket["label"] for ticket in tickets])
    found = by_name(report["baselines"])
    for name, model, X in [
        ("Textbook Complement NB", naive_bayes.ComplementNB(alpha=0.5), words),
        ("Multinomial NB", naive_bayes.MultinomialNB(alpha=0.5), words),
        ("Categorical NB, fields alone", naive_bayes.CategoricalNB(alpha=0.5), sizes),
        ("Largest queue", naive_bayes.MultinomialNB(), 0 * sizes),
    ]:
        model.fit(X[:700], labels[:700])
        assert found[name]["accuracy"] == pytest.approx(model.score(X[700:], labels[700:])), name
        top = metrics.top_k_accuracy_score(labels[700:], model.predict_proba(X[700:]), k=3)
        assert found[name]["top3_accuracy"] == pytest.approx(top), name


def test_a_test_file_scores_as_a_split_column_does(make_tickets, report_of, write):
    train, test = make_tickets(400), make_tickets(100, seed=1)
    by_column = report_of(marked(test, "test") + marked(train, "train"))
    # Two exports often number their rows alike.
    alike = [ticket | {"id": other["id"]} for ticket, other in zip(test, train, strict=False)]
    by_file = report_of(train, "--test", write(alike))
    for key in ("accuracy", "macro_f1", "calibration_error", "learning_curve"):
        assert by_file["router"][key] == by_column["router"][key]
    assert (by_file["method"]["learned"], by_file["method"]["scored"]) == (400, 100)


def test_a_queue_is_one_queue_in_any_letter_case(make_tickets, report_of, write):
    train, test = make_tickets(300), make_tickets(100, seed=1)
    plain = report_of(train, "--test", write(test), "--costs", "cards=4")
    mixed = train[:100] + [ticket | {"label": ticket["label"].title()} for ticket in train[100:]]
    upper = write(ticket | {"label": ticket["label"].upper()} for ticket in test)
    as_given = {key: plain[key] for key in ("settings", "recommended")}
    assert report_of(mixed, "--test", upper, "--costs", "CARDS=4") | as_given == plain


def test_test_labels_are_never_learned(make_tickets, report_of):
    unheard_of = [t | {"label": "other", "text": "brand new"} for t in make_tickets(50, seed=1)]
    report = report_of(make_tickets(100) + marked(unheard_of, "test"))
    assert {model["accuracy"] for model in [report["router"], *report["baselines"]]} == {0}


def test_a_test_file_is_named_in_the_heading_with_the_queues_that_only_it_has(
    make_tickets, evaluate, write
):
    test = make_tickets(90, seed=1) + make_tickets(10, ("refunds",), seed=2)
    printed = evaluate(write(make_tickets(600)), "--test", write(test, "later.jsonl")).stdout
    summary = " ".join(printed.split())
    assert summary.startswith("tickets.jsonl, tested on later.jsonl: 600 tickets learned, then 100")
    assert "After learning 600 tickets" in summary
    assert "only in the test part: “refunds”. They hold 10.0% of its tickets" in summary


def test_an_export_sorted_by_queue_scores_like_a_mixed_one(make_tickets, report_of):
    tickets = make_tickets(1500)
    mixed, grouped = report_of(tickets), report_of(sorted(tickets, key=lambda t: t["label"]))
    assert (mixed["method"]["order"], grouped["method"]["order"]) == ("file", "shuffled")
    assert grouped["router"]["accuracy"] == pytest.approx(mixed["router"]["accuracy"], abs=0.03)
    assert grouped["alerts"] == []


def test_late_labels_leave_the_first_tickets_unanswered(make_tickets, report_of):
    tickets = [t | {"created_at": 3600 * n} for n, t in enumerate(make_tickets(200))]
    by_time = report_of(tickets[::-1], "--label-delay", "100h")
    assert by_time["router"] == report_of(tickets, "--label-delay", "99")["router"]
    curve = [point["accuracy"] for point in by_time["router"]["learning_curve"]]
    assert curve[:2] == [0, 0]
    assert curve[3] > 0.4


def test_a_spreadsheet_is_compared_with_and_without_a_leaking_column(
    make_tickets, evaluate, tmp_path
):
    export, without = tmp_path / "export.csv", tmp_path / "without.toml"
    with export.open("w", newline="") as file:
        rows = ([t["text"], t["label"], f"{t['label']} desk"] for t in make_tickets(600))
        csv.writer(file).writerows([["Description", "Queue", "Assignee"], *rows])
    without.write_text("field_column = []")
    flags = "--field-column", "Assignee", "--compare", without, "--compare-alpha", "1,500"
    report = json.loads(evaluate(export, *flags, "--json").stdout)
    assert [leak["field"] for leak in report["leaks"]] == ["Assignee"]
    compared, accuracy = by_name(report["comparisons"]), report["router"]["accuracy"]
    assert compared[str(without)]["accuracy"] < accuracy - 0.1
    assert compared["Router, alpha 1"]["accuracy"] == accuracy
    textbook = [
        compared[f"Textbook Complement NB, alpha {a}"]["calibration_error"] for a in (1, 500)
    ]
    assert textbook[0] == report["baselines"][0]["calibration_error"] != textbook[1]
    assert "“Assignee” gives away the label" in evaluate(export, *flags).stdout


def test_the_summary_of_a_stream_names_its_alert_and_leaves_no_state(
    evaluate, write, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    path = write(sample.events())
    report, summary = json.loads(evaluate(path, "--json").stdout), evaluate(path).stdout
    alert, pair = report["alerts"][-1], report["confusions"][0]
    for expected in (
        f"would have routed {report['router']['auto_share']:.1%} of tickets automatically",
        f"{report['corrections_only']['share']:.1%} would be automatic",
        f"for {report['corrections_only']['spot_checks']} spot checks",
        f"{report['weakest'][0]['examples'][0]['id']} → ",
        f"{pair['label']} → {pair['predicted']}: {pair['tickets']} tickets",
        f"{pair['examples'][0]['id']}: ",
        alert["message"],
    ):
        assert expected in " ".join(summary.split())
    assert not list(tmp_path.iterdir())


def test_the_labels_are_those_that_train_learns(make_tickets, report_of, tmp_path, write):
    """Open issues from a helpdesk's API count, and a second ticket under one id does not."""
    issues = [
        {"id": n, "number": n, "title": t["text"], "body": "", "state": "open"}
        | {"url": f"https://example.test/repos/a/b/issues/{n}", "labels": [{"name": t["label"]}]}
        for n, t in enumerate(make_tickets(60))
    ]
    issues.append(issues[0] | {"title": "Quite another matter", "labels": [{"name": "other"}]})
    command, report = Command(tmp_path), report_of(issues, "--format", "github")
    command("train", write(issues), "--format", "github")
    assert {q["name"]: q["tickets"] for q in report["queues"]} == Counter(command.labels.values())
    assert (report["method"]["learned"], report["method"]["rejected"]) == (60, 1)


def test_a_large_export_waits_on_disk_and_scores_the_same(
    make_tickets, evaluate, write, monkeypatch, tmp_path
):
    tickets = [*sample.events(600), *make_tickets(100)]
    tickets += [
        {"id": tickets[0]["id"], "deleted": True},
        tickets[-50],
        tickets[-60] | {"text": "Other"},
    ]
    file = write(tickets)
    in_memory = evaluate(file, "--json").stdout
    assert json.loads(in_memory)["method"]["rejected"] == 1
    monkeypatch.setattr(spool, "IN_MEMORY", 1000)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert evaluate(file, "--json").stdout == in_memory
    assert not list(tmp_path.iterdir())
    tmp_path.rmdir()
    assert "set TMPDIR" in evaluate(file).stderr


def test_markup_and_control_codes_stay_text_in_the_terminal(make_tickets, evaluate, write):
    tickets = make_tickets(200, queues=("[bold]a[/nope]", "b\x1b]0;title\x07", ":smile:"))
    summary = evaluate(write(t | {"text": "\x1b[2J" + t["text"]} for t in tickets)).stdout
    assert "[bold]a[/nope]" in summary
    assert ":smile:" in summary
    assert "\x1b" not in summary


def test_what_weakens_the_figures_is_said(make_tickets, report_of):
    tickets = make_tickets(100)
    copies = marked([ticket | {"id": f"copy {ticket['id']}"} for ticket in tickets], "test")
    extra = [{"id": "orphan", "label": "cards"}, {"id": "bad", "text": "x", "created_at": "soon"}]
    warnings = " ".join(report_of(tickets + copies + extra, "--costs", "crads=2")["warnings"])
    for expected in ("line 202", "ticket is missing: 1", "exact copies", "crads", "Only 100"):
        assert expected in warnings
    assert "No row has “test”" in " ".join(report_of(marked(tickets, "dev"))["warnings"])


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        ({"label": None}, [], "has a label"),
        ({"label": "one"}, [], "at least two queues"),
        ({"split": "test"}, [], "some to learn"),
        ({}, ["--label-delay", "2d"], "no usable creation times"),
        ({}, ["--label-delay", "1.5"], "number of tickets"),
        ({}, ["--compare-alpha", "1,0"], "alpha"),
        ({}, ["--compare", "absent.toml"], "absent.toml"),
        ({}, ["--test", "absent.jsonl"], "absent.jsonl"),
        ({}, ["--html", "absent/report.html"], "cannot write"),
        ({}, ["--html", "."], "--html"),
        ({}, ["--html", "tickets.jsonl"], "would replace"),
        ({}, ["--save-settings", "tickets.jsonl"], "new file"),
        ({}, ["--save-settings", "absent/new.toml"], "cannot write"),
        ({}, ["--save-settings", "new", "--html", "new"], "same file"),
        ({}, ["--order", "time"], "no creation times"),
        ({}, ["--max-queues", "2"], "refused a label"),
    ],
)
def test_bad_input_gets_one_message(
    make_tickets, evaluate, write, monkeypatch, change, flags, message
):
    path = write(ticket | change for ticket in make_tickets(30))
    monkeypatch.chdir(path.parent)
    before, result = path.read_bytes(), evaluate(path, *flags)
    assert result.exit_code
    assert message in result.stderr
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], before)
