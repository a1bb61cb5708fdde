from random import Random

import pytest

from stream_nb.content import pack
from stream_nb.mail.reader import MailReader
from stream_nb.mail.zones import counted_text
from stream_nb.text.flags import ASIDE
from stream_nb.text.tokens import Tokeniser, spelling
from tests.mail.desk import FOOTER, TOPICS, counted, reader_after, requests

REQUEST = "The lamp flickers"


@pytest.mark.parametrize("wrapper", ["{}\n\n" + FOOTER, FOOTER + "\n{}"])
def test_a_line_at_an_edge_stops_counting_once_four_others_had_it(wrapper):
    assert FOOTER in counted(wrapper.format(REQUEST), reader=reader_after(wrapper, 3))
    assert counted(wrapper.format(REQUEST), reader=reader_after(wrapper, 4)) == REQUEST


def test_from_its_second_sighting_a_footer_is_not_the_writers_wording():
    content = reader_after("{}\n" + FOOTER, 1).mark(pack("", f"{REQUEST}\n{FOOTER}"))
    batch = Tokeniser()([content])
    own = [i for i in range(batch.first[1]) if not batch.tokens["flags"][i] & ASIDE]
    assert batch.first[1] > len(own)
    assert spelling(batch, own[0], own[-1]) == REQUEST


def test_a_pasted_error_counts_however_many_paste_it():
    wrapper = "{}, and it says:\nThe payment gateway is down"
    assert "gateway" in counted(wrapper.format(REQUEST), reader=reader_after(wrapper, 100))


def test_copies_and_a_template_that_differs_in_numbers_make_no_boilerplate():
    reader = MailReader()
    for number in range(100):
        text = f"The disk is nearly full\nFree space is {number} MB\nSent by the monitor"
        assert counted_text(reader.admit(pack("Disk", text))) == "Disk\n" + text


def test_a_request_that_many_word_alike_counts_when_nothing_else_is_left():
    reader = reader_after("{}\n" + FOOTER, 200)
    for name in range(30):
        text = f"Please close my account\nKim {'ABCDEF'[name % 6]}{'aeiou'[name % 5]}\n{FOOTER}"
        said = counted_text(reader.admit(pack("", text)))
        assert "close my account" in said
        assert FOOTER not in said


@pytest.mark.parametrize("line", ["Topic: {queue}", "Which part of the shop? {queue} 12345"])
def test_a_forms_line_counts_where_labels_show_that_it_tells_the_topic(line):
    wrapper = line + "\n{}\n" + FOOTER
    text = wrapper.format(REQUEST, queue="cards")
    assert counted(text, reader=reader_after(wrapper, 100)) == REQUEST
    taught = reader_after(wrapper, 100, labelled=True)
    assert counted(text, reader=taught) == f"{line.format(queue='cards')}\n{REQUEST}"


def teach(reader, pairs):
    """Return the examples' contents."""
    return [reader.learn(reader.admit(pack("", text)), queue) for text, queue in pairs]


def test_options_that_differ_only_in_a_number_are_told_apart():
    reader, queues = MailReader(), list(TOPICS)
    teach(reader, [(f"Topic {queues.index(q)}\n{r}", queues.index(q)) for r, q in requests(100)])
    assert counted(f"Topic 2\n{REQUEST}", reader=reader) == f"Topic 2\n{REQUEST}"


def test_in_a_sorted_export_a_forms_line_counts_and_a_footer_does_not():
    reader, queues = MailReader(), list(TOPICS)
    ordered = sorted(requests(800), key=lambda pair: queues.index(pair[1]))
    examples = teach(reader, [(f"On {q}\n{r}\n{FOOTER}", queues.index(q)) for r, q in ordered])
    assert counted_text(examples[-1]) == f"On login\n{ordered[-1][0]}"


def test_a_footer_that_comes_when_the_topics_have_shifted_tells_nothing():
    reader, random = MailReader(), Random(1)
    teach(reader, [(r, random.choice([0, 0, 1, 2, 3])) for r, _ in requests(2000)])
    later = [(f"{r}\n{FOOTER}", random.choice([2, 3, 3])) for r, _ in requests(400)]
    assert not any(FOOTER in counted_text(example) for example in teach(reader, later)[10:])


def test_a_ticket_is_marked_again_when_its_label_comes():
    reader, queues = MailReader(), list(TOPICS)
    waiting = [(reader.admit(pack("", f"On {q}\n{r}")), q) for r, q in requests(100)]
    assert "On" not in counted_text(waiting[-1][0])
    examples = [reader.learn(content, queues.index(queue)) for content, queue in waiting]
    assert counted_text(examples[-1]).startswith("On ")


def test_memory_is_bounded_and_keeps_a_footer_through_a_flood_of_other_lines():
    reader, random = reader_after("{}\n" + FOOTER, 100), Random(1)
    for _ in range(12_000):
        twice, *once = ("".join(random.choices("abcdefgh", k=12)) for _ in range(3))
        for line in once:
            reader.admit(pack("", f"{line}\n{twice}"))
    assert counted(f"{REQUEST}\n{FOOTER}", reader=reader) == REQUEST
    assert sum(map(len, reader.state().values())) < 750_000


def test_a_ticket_changes_few_bytes_and_a_single_line_none():
    reader = reader_after("{}\n" + FOOTER, 300)
    reader.take_changes()
    content = pack("", REQUEST)
    assert reader.admit(content) is content
    assert not reader.take_changes()
    reader.admit(pack("", f"{REQUEST}\n{FOOTER}"))
    assert 0 < sum(map(len, reader.take_changes().values())) < 1000


@pytest.mark.parametrize("page", [{"mail/3": b"short"}, {"mail/99999": b""}, {"mail/x": b""}])
def test_a_damaged_page_is_refused(page):
    with pytest.raises(ValueError, match=r"."):
        MailReader().adopt(page)


def test_a_ticket_with_its_label_teaches_what_the_two_teach_apart():
    wrapper, reader = "Topic: {queue}\n{}\n\n" + FOOTER, MailReader()
    for request, queue in requests(200):
        content = pack("", wrapper.format(request, queue=queue))
        reader.learn(content, list(TOPICS).index(queue), is_new=True)
    assert reader.state() == reader_after(wrapper, 200, labelled=True).state()
