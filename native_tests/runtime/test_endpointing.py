from affect_runtime.detector import HINDSIGHT_TICKS, Speech
from affect_runtime.endpointing import Span


def follow(now, hindsight=None, cap=80):
    """The span after these probabilities, and why it ended."""
    span = Span(0, pause_ticks=6, cap_ticks=cap)
    for speech in map(Speech, now, [0] * HINDSIGHT_TICKS + (hindsight or now)):
        if reason := span.advance(speech):
            return span, reason
    return span, None


def test_a_short_pause_does_not_end_an_utterance_and_a_long_one_does():
    span, reason = follow([1] * 5 + [0] * 5 + [1] * 5 + [0] * 20)
    assert (reason, span.voiced_ticks, span.ticks, span.is_speech(False)) == ("pause", 15, 21, True)


def test_long_speech_splits_at_a_breath_or_else_at_the_cap():
    span, reason = follow([1] * 50 + [0] * 2 + [1] * 50)
    assert (reason, span.ticks) == ("pause", 52)
    span, reason = follow([1] * 200)
    assert (reason, span.ticks) == ("cap", 80)


def test_hindsight_rejects_what_began_like_speech():
    span, _ = follow([0.9] * 3 + [0] * 10, hindsight=[0.1] * 13)
    assert not span.is_speech(ended=True)


def test_a_word_cut_off_by_a_flush_is_still_speech():
    span, _ = follow([0.95] * 3)
    assert (span.is_speech(ended=False), span.is_speech(ended=True)) == (False, True)
