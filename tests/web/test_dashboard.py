import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from stream_nb.content import pack
from stream_nb.events import Event
from stream_nb.sample import TICKETS, events
from tests.web.conftest import TOKEN
from tests.web.pages import PHONE, cards, click, pick
from tests.web.proxy import proxying

pytestmark = pytest.mark.browser

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


def alert_of(number, terms, example):
    terms = [{"term": term, "mentions": 5} for term in terms]
    alert = {"type": "alert", "kind": "new_terms", "alert_id": str(number), "ticket_id": example}
    return alert | {"terms": terms, "examples": [example], "message": terms[0]["term"]}


def test_it_shows_traffic_and_precision(start, visit):
    served = start(TICKETS)
    page, router = visit(served.url), served.runner.router
    status = router.status()
    expect(page.locator("#state")).to_have_text("Live · standalone")
    shown = float(page.locator("#precise strong").inner_text().removesuffix("%"))
    assert shown == pytest.approx(100 * status["precision"], abs=0.051)
    low, high = map(int, re.findall(r"(\d+)%", page.locator("#precise p").inner_text())[:2])
    assert [low / 100, high / 100] == pytest.approx(status["precision_interval"], abs=0.0051)
    expect(page.locator("#automatic strong")).to_have_text(re.compile(r"\d\d%"))
    expect(page.locator("#newest-alerts .examples mark").last).to_have_text("GlowSync")

    page.select_option("#span", "hour")
    served.runner.submit([{"id": "N1", "text": "A ticket that came just now"}])
    expect(page.locator("#latest li").first).to_contain_text("A ticket that came just now")
    expect(page.locator("#volume strong")).to_have_text(f"{TICKETS + 1:,}")

    page.get_by_role("link", name="Precision").click()
    expect(page.locator("#queues .queue")).to_have_text([q["name"] for q in router.queues()])
    expect(page.locator("#segments")).to_contain_text("channel=web")
    measured = [period for period in router.engine.views.precision_history() if period["precision"]]
    expect(page.locator("#trend rect")).to_have_count(len(measured))
    page.fill("#queue-search", "BILL")
    expect(page.locator("#queues .queue")).to_have_text(["billing"])


def test_it_says_what_is_held_back_and_why(start, visit):
    served = start(TICKETS)
    sent = [event for event in events(600, seed=1) if "text" in event]
    tickets = [{"id": f"B{t['id']}", "text": t["text"], "fields": {"brand": "Acme"}} for t in sent]
    for number, ticket in enumerate(tickets):
        (prediction, *_) = served.runner.submit([ticket])
        label = f"other {number % 40}" if number % 2 else prediction["label"]
        served.runner.submit([{"id": ticket["id"], "label": label}])
        if "brand=Acme" in [held["name"] for held in served.runner.router.status()["held_back"]]:
            break
    page = visit(served.url, "/#precision")
    expect(page.locator("#held")).to_contain_text(re.compile(r"brand=Acme\d+% right, target 90%"))
    expect(page.locator("#segments")).to_contain_text("brand=Acmeheld back")
    assert 'segment_held_back{segment="brand=Acme"} 1' in served.client.get("/metrics").text


def test_a_hung_server_is_not_shown_as_live(start, visit):
    served = start()
    page = visit(served.url)
    expect(page.locator("#state")).to_contain_text("Live")
    with served.runner.router.engine.lock:
        expect(page.locator("#state")).to_have_text("Offline · the server does not answer")
    expect(page.locator("#state")).to_contain_text("Live")


def test_the_trial_box_gives_every_reason_in_any_script_and_follows_the_model(start, visit):
    served = start(300)
    served.runner.submit([{"id": "N1", "text": "门铃没有声音", "label": "hardware"}])
    page = visit(served.url)
    ticket = {
        "text": "Zzinvoice, and my INVOICE shows the wrong amount",
        "fields": {"channel": "web"},
    }
    page.fill("#trial", ticket["text"])
    page.fill("#trial-fields", "channel=web")
    reasons = served.runner.router.explain(ticket)["reasons"]
    terms = page.locator("#verdict .reasons bdi")
    expect(terms).to_have_count(len(reasons))
    assert sorted(terms.all_inner_texts()) == sorted(reason["term"] for reason in reasons)
    marked = page.locator("#verdict .text mark.for").all_inner_texts()
    assert "INVOICE" in marked
    assert "invoice" not in marked

    verdict = page.locator("#verdict .line .queue")
    page.fill("#trial", "我的门铃没有声音")
    expect(verdict).to_have_text("hardware")
    assert "铃" in "".join(page.locator("#verdict .text mark.for").all_inner_texts())
    served.runner.submit([{"id": "N1", "label": "app"}])
    expect(verdict).to_have_text("app")


def test_with_an_encoder_similar_past_tickets_are_quoted(start, visit, encoder):
    served = start(encoder=encoder)
    examples = {"billing": "I was charged twice", "shipping": "My parcel never came"}
    records = [{"id": label, "text": text, "label": label} for label, text in examples.items()]
    asked = {"id": "N1", "text": "Where is my package?"}
    served.client.post("/events", json=[*records, asked]).raise_for_status()
    page = visit(served.url)
    page.fill("#trial", asked["text"])
    expect(page.locator("#verdict .similar li").first).to_contain_text(examples["shipping"])
    page.goto(f"{served.url}/#ticket?id=N1")
    click(page, "Show anyway")
    expect(page.locator("#ticket-verdict .similar li").first).to_contain_text(examples["shipping"])


def test_a_mail_shows_what_counted(start, visit):
    served = start(300)
    text = (
        "My invoice shows the wrong amount, and I was charged twice for the same month.\n\n"
        "On Mon, 2 Mar 2026 at 09:00, Desk <desk@example.com> wrote:\n> Your parcel is on its way."
    )
    served.runner.submit([{"id": "M1", "text": text}])
    page = visit(served.url, "/#ticket?id=M1")
    expect(page.locator("#ticket-text").get_by_text("charged")).to_be_visible()
    expect(page.get_by_text("Your parcel is on its way").last).to_be_hidden()
    page.get_by_text(re.compile("Not counted: .*quoted")).click()
    expect(page.get_by_text("Your parcel is on its way").last).to_be_visible()
    served.runner.submit([{"id": "M1", "deleted": True}])
    expect(page.locator("#ticket-missing")).to_contain_text("No such ticket")
    expect(page.locator("body")).not_to_contain_text("charged")


def test_every_alert_can_be_reached_and_its_example_starts_near_its_term(start, visit):
    served = start()
    served.runner.submit([{"id": "N1", "text": "Long ago. " * 100 + "Then term0 came."}])
    alerts = [alert_of(number, [f"term{number}"], "N1") for number in range(25)]
    served.runner.router.alerts = lambda limit: alerts[:limit]
    page = visit(served.url, "/#alerts")
    example = page.locator("#alert-list .examples li").first
    expect(example).to_have_text(re.compile(r"^N1….{40,70}term0 came\.$"))
    click(page, "Older")
    expect(page.locator("#alert-list p")).to_have_text([f"term{n}" for n in range(20, 25)])
    expect(page.locator("#older-alerts")).to_be_disabled()


def test_an_alert_is_muted_and_its_tickets_are_labelled_in_one_step(start, visit):
    served = start(TICKETS)
    page, router = visit(served.url, "/#alerts"), served.runner.router
    alert = page.locator("#alert-list > li").filter(has_text="GlowSync")
    click(alert, "Label its tickets…")
    pick(page, "lights")
    click(page, "Label them")
    expect(alert).to_contain_text("labelled lights")
    (raised,) = [one for one in router.alerts() if "GlowSync" in one["message"]]
    assert {router.ticket(example)["label"] for example in raised["examples"]} == {"lights"}

    click(alert, "Mute")
    expect(page.locator("#muted")).to_contain_text("GlowSync", ignore_case=True)
    expect(alert).to_contain_text("Muted")
    assert len(router.settings.mute) == 1
    click(page.locator("#muted"), "Unmute")
    expect(alert).not_to_contain_text("Muted")
    assert router.settings.mute == []


def test_queues_are_changed_after_a_question_and_the_settings_are_shown(start, visit):
    rule = {"name": "lawyers", "words": ["lawyer"], "queue": "legal"}
    served = start(100, target_precision=0.95, rules=[rule])
    page = visit(served.url, "/#manage")
    form = page.locator("#changing")

    def names():
        return {queue["name"] for queue in served.runner.router.queues() if not queue["retired"]}

    before = names()
    form.locator("[name=queue]").select_option("app")
    form.get_by_label("New name").fill("mobile")
    for answer in ("Cancel", "Rename"):
        assert names() == before
        click(form, "Change…")
        click(page.locator("#confirming"), answer)
    expect(form).to_contain_text("Done")
    for action, queue in (("Merge", "mobile"), ("Retire", "returns")):
        form.locator("[name=action]").select_option(action)
        form.locator("[name=queue]").select_option(queue)
        if action == "Merge":
            form.locator("select[name=into]").select_option("billing")
        click(form, "Change…")
        click(page.locator("#confirming"), action)
        expect(form.locator("[name=queue]")).not_to_contain_text(queue)
    assert names() == before - {"app", "returns"}
    expect(page.locator("#rules")).to_contain_text(re.compile("lawyers.*legal"))
    expect(page.locator("#settings")).to_contain_text("target_precision0.95")


def test_an_actors_labels_are_undone_as_previewed(start, visit):
    served = start()
    tickets = [{"id": name, "text": f"About {name}"} for name in "ABC"]
    served.runner.submit([*tickets, {"id": "A", "label": "right", "actor": "Ada"}])
    sweep = {"label": "wrong", "actor": "macro"}
    served.client.post("/labels", json={"ids": ["A", "B"], **sweep}).raise_for_status()

    def labels():
        return [served.runner.router.ticket(name)["label"] for name in "ABC"]

    page = visit(served.url, "/#manage")
    page.get_by_label("Given by").select_option("macro")
    page.get_by_label("Until").fill("2001-01-01T00:00")
    click(page, "Preview")
    expect(page.locator("#undoing")).to_contain_text("nothing to undo")
    page.get_by_label("Until").fill("")
    click(page, "Preview")
    expect(page.locator("#undo-preview")).to_contain_text("Awrong→right")
    served.client.post("/labels", json={"ids": ["C"], **sweep})
    assert labels() == ["wrong"] * 3
    click(page, "Undo on 2 tickets")
    expect(page.locator("#undoing")).to_contain_text("Undone")
    assert labels() == ["right", None, "wrong"]


def test_markup_stays_text_and_nothing_widens_a_phone(start, visit):
    served, long = start(), "w" * 200
    # As events, since the HTML of other tickets is turned into plain text.
    content = pack(MARKUP, f"hello {MARKUP} {long}", [(MARKUP, long)])
    learned = Event("L", content, label=MARKUP + long, actor=MARKUP + long)
    served.runner.accept([learned, Event(MARKUP, content)])
    served.runner.router.alerts = lambda limit: [alert_of(1, [MARKUP, "a(b[", long], MARKUP)]

    page = visit(served.url, person=long[:100], **PHONE)
    page.fill("#trial", f"hello {long}")
    for address, parts in {
        "overview": ("#latest a", "#latest .queue", "#verdict .odds", "#newest-alerts .term"),
        "review": ("#review-list .text", "#review-list .hint", "#review-list .choices"),
        "ticket?id=L": ("#ticket-text", "#ticket-about", "#ticket-history"),
        "precision": ("#queues",),
        "alerts": ("#alert-list p", "#alert-list .examples"),
        "manage": ("#changing", "#undoing"),
    }.items():
        page.goto(f"{served.url}/#{address}")
        for part in parts:
            expect(page.locator(part).first).to_contain_text(MARKUP)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, address
    assert page.locator("main img, main b").count() == 0
    assert page.title() == "stream-nb"


def test_a_link_or_the_token_signs_in_until_one_signs_out(start, visit):
    served = start(100, http_token=TOKEN)
    page = visit(served.url, "/#review")
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.locator("#signing-in")).to_contain_text("not this server's token")
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(cards(page).first).to_be_visible()

    page = visit(served.url, f"/#token={TOKEN}")
    expect(page.locator("#state")).to_contain_text("Live")
    assert TOKEN not in page.url
    page.reload()
    expect(page.locator("#state")).to_contain_text("Live")
    page.click("#person")
    click(page, "Sign out")
    expect(page.locator("#signing-in")).to_be_visible()


def try_the_reference(page):
    page.get_by_text("/predict", exact=True).click()
    click(page, "Try it out")
    click(page, "Execute")
    expect(page.locator(".live-responses-table")).to_contain_text('"shipping"')


def test_the_reference_can_be_given_the_token(start, visit):
    page = visit(start(300, http_token=TOKEN).url, "/docs")
    page.locator(".auth-wrapper .authorize").click()
    page.locator(".modal-ux input").fill(TOKEN)
    page.keyboard.press("Enter")
    page.locator(".btn-done").click()
    try_the_reference(page)


def test_it_works_behind_a_tls_proxy_under_a_sub_path(start, visit, tmp_path):
    served = start(300, http_token=TOKEN)
    with proxying(served.url, tmp_path) as url:
        page = visit(url, f"/#token={TOKEN}", ignore_https_errors=True)
        page.get_by_role("link", name="Review").click()
        cards(page).first.locator(".choices button").first.click()
        expect(cards(page).first).to_contain_text("by Ada")
        cards(page).first.get_by_role("link").click()
        expect(page.locator("#ticket-history")).to_contain_text("by Ada")
        for name, part in (("Precision", "#queues"), ("Manage", "#changing")):
            page.get_by_role("link", name=name).click()
            expect(page.locator(part)).to_contain_text("billing")
        page.get_by_role("link", name="API").click()
        try_the_reference(page)


def test_another_sites_page_can_neither_read_nor_write(start, browser, tmp_path):
    served = start(100)
    before = served.runner.router.status()
    (tmp_path / "site").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site, browser.new_page() as page:
        threading.Thread(target=site.serve_forever, args=(0.05,), daemon=True).start()
        page.goto(f"http://other.test:{site.server_port}/")
        outcomes = page.evaluate(
            """async (url) => {
                const body = JSON.stringify({ id: "N1", text: "hello", label: "planted" });
                const headers = { "content-type": "application/json" };
                const tries = await Promise.allSettled([
                    fetch(`${url}/review`),
                    fetch(`${url}/events`, { method: "POST", body, headers }),
                    fetch(`${url}/events`, { method: "POST", body, mode: "no-cors" }),
                ]);
                return tries.map(({ status }) => status);
            }""",
            served.url,
        )
        site.shutdown()
        assert outcomes == ["rejected"] * 3
        # After DNS rebinding, the other site's own name leads to this server.
        rebound = page.goto(served.url.replace("127.0.0.1", "other.test") + "/review")
        assert rebound.status == 403
    assert served.runner.router.status() == before


def test_tab_reaches_every_control_of_every_page(start, visit):
    served = start(40)
    page = visit(served.url)
    controls = "main :is(a, button, input, select, textarea, summary):not(:disabled)"
    note = "addEventListener('focusin', ({ target }) => (target.dataset.reached = ''))"
    page.evaluate(note)
    for address, loaded in {
        "overview": "#latest a",
        "review?search=T1": "#review-list .choices button",
        "ticket?id=T1": "#ticket-labels .choices button",
        "precision": "#queues td",
        "manage": "#settings td",
    }.items():
        page.goto(f"{served.url}/#{address}")
        expect(page.locator(loaded).first).to_be_visible()
        missed = page.locator(f"{controls}:not([data-reached])").filter(visible=True)
        # A field for a date and a time takes a press for each of its parts.
        for _ in range(missed.count() + 20):
            page.keyboard.press("Tab")
        expect(missed).to_have_count(0)
