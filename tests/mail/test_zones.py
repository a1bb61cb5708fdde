from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.mail import WRAPPERS, wrap
from stream_nb import Router
from stream_nb.content import MAX_SUBJECT, MAX_TEXT, pack, split, unmarked
from stream_nb.inputs.plain_text import pack_ticket
from stream_nb.mail.phrases import CLOSING, FORWARD, PHRASES
from stream_nb.mail.reader import MailReader
from stream_nb.mail.zones import counted_text, zones
from stream_nb.text.tokens import Tokeniser, spelling
from tests.mail.desk import FOOTER, counted, reader_after, requests

HEADER = "From: Kim <kim@example.com>\nSent: 3 March 2026 09:12\nTo: help@example.com\nSubject: Hi"
WROTE = "On 3 March 2026 at 09:12, Kim <kim@example.com> wrote:"
LONG = "The lamp that I ordered came with a broken shade and a cable that is too short. " * 3


def words(content):
    batch = Tokeniser()([content])
    return [spelling(batch, token) for token in range(batch.first[1])]


@pytest.mark.parametrize("name", WRAPPERS)
def test_the_request_counts_at_once_and_in_time_nothing_else(name):
    reader, random = MailReader(), Random(1)
    for request, _ in requests(40):
        subject, text = wrap(WRAPPERS[name], request, "Kindly pay the overdue reminder", random)
        content = reader.admit(pack_ticket(subject, text))
        assert request in counted_text(content)
        assert "overdue" not in counted_text(content) or "answer below" in name
    assert words(content) == request.split()


@pytest.mark.parametrize(
    "text",
    [
        "The build fails with:\n\n> Error 5: no such card",
        "I typed this\n> git push\nand it hung",
        "I paid on 4 January 2026 at 09:12 and then saw this:\n> Card refused",
        "On 4 January 2026 I wrote to you about my lost card and got this:\n> Mailbox full",
        "On 4 January 2026 I got this from your shop (shop@example.com):\nYour order is cancelled",
        "This transfer failed.\nFrom: savings\nTo: current\nDate: 4 January 2026\nPlease refund it",
        "New form\nName: Kim\nEmail: kim@example.com\nDate: 2026-01-04 09:12\nMessage: card lost",
        "It crashes\n-- Start log --\n[INFO] : a@b.example 2026-01-04 09:12\n[INFO] : c\nTwice now",
        "It crashes\nat: App@4f.run 2026-01-04 09:12\nat: App@4f.go 2026-01-04 09:12\nTwice now",
        "Card lost,\nplease block it",
        "Hi, card lost\nplease block it",
        "I ordered a lamp.\nIt came broken,\nPlease refund it",
        "The options are\n--\nneither of them works for me at all",
        "Original message:\nyour card has expired and must be replaced",
    ],
)
def test_a_customers_own_dates_quotes_and_lists_count(text):
    assert words(MailReader().mark(pack("Help", text))) == words(pack("Help", text))


@pytest.mark.parametrize(
    "request_",
    ["Problem: card lost", "Cancel Transaction", "2018年的发票在哪里", "退款：还没有到账"],
)
@pytest.mark.parametrize("gap", ["\n", "\n\n"])
def test_a_request_that_looks_like_a_field_or_a_name_counts(request_, gap):
    assert request_ in counted(f"{request_}{gap}{HEADER}\n\nYour invoice is due", "Re: Hi")


@pytest.mark.parametrize(
    "note", ["", "FYI", "Any news on this?", "It is explained below.", "I got this odd mail:"]
)
def test_an_earlier_message_counts_if_the_new_text_says_little_or_points_to_it(note):
    assert "card is lost" in counted(f"{note}\n\n{HEADER}\n\nMy card is lost")


def test_a_request_above_a_forward_counts_with_it():
    text = counted(f"I was charged twice\n\n{HEADER}\n\nYour invoice", "Fwd: Invoice")
    assert "charged twice" in text
    assert "Your invoice" in text


@pytest.mark.parametrize("subject", ["Customer cannot pay", "Mbele: Swali"])
def test_a_forward_counts_under_a_new_subject_or_an_unknown_prefix(subject):
    text = f"She rang about it yesterday\n\n{HEADER}\n\nMy card is lost"
    assert "card is lost" in counted(text, subject)
    assert "card is lost" not in counted(text, f"Re: {subject}")


def test_quotes_count_where_they_are_an_answers_context():
    quote = f"{WROTE}\n> Which parcel?\n\n"
    assert "parcel" not in counted(quote + "The second one, in blue")
    assert "parcel" in counted(quote + "The second one, in blue", "Re: Order of lamps")
    assert "parcel" in counted(quote + LONG)
    assert "parcel" in counted(quote + "The second one\n> And when?\nLast Friday")
    for below in ("", "________", "Kim Lee", "Thanks"):
        assert "parcel" not in counted(f"{LONG}\n\n{quote}{below}", "Re: Order of lamps")


def test_a_postscript_counts_and_so_does_the_signature_of_a_long_text():
    signature = "\n\nRegards,\nKim Lee\nLee Lamps\nP.S. card lost"
    assert counted("Lamp broken" + signature) == "Lamp broken\nP.S. card lost"
    assert "Lee Lamps" in counted(LONG + signature)


@pytest.mark.parametrize("kind", [FORWARD, CLOSING])
def test_phrases_are_found_in_every_script(kind):
    for phrase in map(str.strip, PHRASES[kind].split(",")):
        if kind == FORWARD:
            text = counted(f"Lamp broken\n\n{HEADER}\n\nCard lost", f"{phrase}: Hi")
            assert "Card lost" in text, phrase
        else:
            assert counted(f"Lamp broken\n{phrase}\nKim") == "Lamp broken", phrase


def test_a_ticket_and_its_explanation_show_what_counted():
    router = Router()
    router.learn_many(*zip(*requests(40), strict=True))
    text = f"Hi,\nMy card is lost\n\n{WROTE}\n> Invoice"
    ticket = {"id": "1", "subject": "Re: Help", "text": text}
    router.handle([ticket])
    view, explanation = router.ticket("1"), router.explain(ticket)
    assert view["text"] == text
    assert explanation["zones"] == view["zones"]
    assert [(span["zone"], span["counts"]) for span in view["zones"]] == [
        *[("header", False), ("new", True)],
        *[("greeting", False), ("new", True), ("header", False), ("quoted", False)],
    ]
    assert not any("invoice" in reason["term"].lower() for reason in explanation["reasons"])


PIECES = [*"\n\n\n >:：,.]-", "\r\n", "\u2028", "\ufeff", "\xa0", "--", "-----", "Re:", "Fwd: "]
PIECES += [HEADER, WROTE, LONG, "Hi", "Regards,", "Kim Lee", "card lost", "卡丢了。", "To: x", "7"]
mails = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30).map("".join)


@given(st.lists(st.tuples(mails, mails), max_size=8))
def test_marking_keeps_every_character_and_leaves_something_to_count(tickets):
    reader = MailReader()
    for number, (subject, text) in enumerate(tickets):
        content = pack(subject, text, [("channel", "mail")])
        expected = reader.mark(content)
        marked = reader.admit(content)
        assert marked == expected
        assert unmarked(marked) == content
        assert reader.mark(marked) == reader.mark(content)
        assert bool(words(marked)[:-1]) == bool(words(content)[:-1])
        for part, whole in zip(("subject", "text"), split(content), strict=False):
            spans = [span["text"] for span in zones(marked) if span["part"] == part]
            assert not zones(marked) or "".join(spans) == whole
        assert unmarked(reader.learn(marked, number)) == content


@pytest.mark.parametrize(
    "unit", ["a\n", "。", "]", "𐐀:", "a\n>b\n", "--\na b.\n", "From: a@b.c\n", ">"]
)
def test_the_largest_ticket_of_any_make_is_marked(unit):
    content = pack(unit * MAX_SUBJECT, unit * MAX_TEXT)
    reader = MailReader()
    assert unmarked(reader.learn(reader.admit(content), 0)) == content


def test_marks_are_the_same_singly_in_a_batch_and_on_threads():
    random, reader = Random(1), reader_after("{}\n\n" + FOOTER, 30)
    mails = [("", "One line"), ("Re: Lost", "Two"), ("", "Ünïcödé 退款\n> ᚠᚢᚦ")]
    mails += [wrap(wrapper, "My card is lost", "Late", random) for wrapper in WRAPPERS.values()]
    contents = [pack(*mail, [("plan", "free")] * (n % 2)) for n, mail in enumerate(mails)]
    batches = [contents[:2], *(random.choices(contents, k=size) for size in range(0, 900, 30))]
    with ThreadPoolExecutor(3) as pool:
        marked = list(pool.map(reader.mark_all, batches))
    assert marked == [list(map(reader.mark, batch)) for batch in batches]
    assert list(map(reader.mark_all, marked)) == marked
