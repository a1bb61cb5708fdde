import signal

from stream_nb.cli.stopping import stopping


def test_the_item_in_hand_is_finished_and_no_other_is_begun():
    before, finished = signal.getsignal(signal.SIGINT), []
    with stopping() as stop:
        for item in stop.between("abc"):
            signal.raise_signal(signal.SIGINT)
            finished.append(item)
    assert (finished, stop.signal) == (["a"], signal.SIGINT)
    assert signal.getsignal(signal.SIGINT) is before


def test_a_wait_for_input_is_ended():
    def source():
        yield "a"
        signal.raise_signal(signal.SIGTERM)
        yield "b"

    with stopping() as stop:
        assert list(stop.between(source())) == ["a"]
