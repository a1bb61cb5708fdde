import pytest
from selectolax.lexbor import LexborHTMLParser

MARKUP = '</text></svg><img src=x onerror="document.title=1">'
QUEUES = ("<b>a</b> & co", r"$\nope{$ or $5", "_</svg><i>", "账单 बिल", "{{ 7 * 7 }}\x00")
TERM = "<b>Vantrel</b>"


@pytest.fixture
def page(browser):
    with browser.new_page() as page:
        yield page


@pytest.fixture(scope="module")
def render(evaluate, write):
    def render(tickets, *flags):
        export = write(tickets, "<b>tickets.jsonl")
        result = evaluate(export, "--html", export.with_name("report.html"), *flags)
        assert result.exit_code == 0, result.stderr
        return export.with_name("report.html")

    return render


@pytest.fixture(scope="module")
def marked_up(render, make_tickets):
    tickets = make_tickets(3000, QUEUES)
    for number, ticket in enumerate(tickets):
        ticket |= {"id": f"<b>{number}", "subject": "$a_$ x<b and y>c"}
        ticket["fields"] = {MARKUP: TERM if number > 2900 and number % 3 else "usual"}
    return render(tickets)


@pytest.fixture(scope="module")
def many_queues(render, make_tickets):
    queues = [f"department/a_rather_long_name_of_queue_{number}" for number in range(150)]
    return render(make_tickets(3000, queues), "--costs", f"{queues[0]}=3", "--compare-alpha", "0.5")


def test_the_page_has_its_charts_and_refers_to_nothing_outside(many_queues):
    page = LexborHTMLParser(many_queues.read_text("utf-8"))
    assert len(page.css("figure svg")) == 5
    assert len(page.css("table.queues tbody tr")) == 150
    assert not page.css("script, link, img, iframe, [src]")
    links = [v for node in page.css("*") for k, v in node.attributes.items() if "href" in k]
    assert all(link.startswith("#") for link in links)


def test_a_replay_with_no_mistakes_and_nothing_automatic_has_a_page(render):
    tickets = [
        {"id": number, "text": word, "label": word, "split": "test" if number > 1 else "train"}
        for number, word in enumerate(["card", "parcel", "card"])
    ]
    text = LexborHTMLParser(render(tickets).read_text("utf-8")).text()
    assert "No ticket would have been routed automatically" in text
    assert "no ticket was predicted as another queue" in text


@pytest.mark.browser
def test_markup_stays_text_in_the_page_and_its_charts(page, marked_up):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(marked_up.as_uri())
    shown = {queue.replace("\x00", "\ufffd") for queue in QUEUES}
    assert shown <= set(page.locator(".wide svg text").all_text_contents())
    assert shown <= set(page.locator("#queues td").all_text_contents())
    assert "$a_$ x<b and y>c" in page.locator("q").first.text_content()
    assert "<b>" in page.locator(".pair li .note").first.text_content()
    assert f"{MARKUP}={TERM}" in page.locator("#alerts").text_content()
    assert page.locator("img, i, td b, q b, li b, svg b").count() == 0
    assert (page.title(), len(requests)) == ("Routing evaluation: <b>tickets.jsonl", 1)


@pytest.mark.browser
@pytest.mark.parametrize("width", [1280, 375])
def test_150_queues_fit_the_screen_and_stay_legible(page, many_queues, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(many_queues.as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.locator("figure:visible").count() == 4
    sizes = page.locator("figure:visible text").evaluate_all(
        """texts => texts.map(text => {
            const { a, b } = text.getScreenCTM();
            return parseFloat(getComputedStyle(text).fontSize) * Math.hypot(a, b);
        })"""
    )
    assert min(sizes) >= 8
