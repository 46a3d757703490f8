from concurrent.futures import ThreadPoolExecutor

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import sdk
from support.audio import RATE, int16, of_type, speech

rates = st.sampled_from([8000, 16000, 22050, 44100, 48000])
seeds = st.integers(0, 2**32 - 1)


def scene(seed, rate=RATE, seconds=6):
    """Stretches of speech and of quiet, at random levels, that start with speech."""
    rng, source = np.random.default_rng(seed), speech(rate)
    parts = [source[: 2 * rate]]
    while sum(map(len, parts)) < seconds * rate:
        start = rng.integers(len(source))
        parts.append(source[start : start + rng.integers(3 * rate)] * rng.choice([0, 0.05, 1]))
    samples = np.concatenate(parts)[: seconds * rate - rng.integers(rate)]
    return (samples + 1e-4 * rng.standard_normal(len(samples))).astype(np.float32)


def hear(model, chunks, rate=RATE, channels=1):
    return list(sdk.StreamSession(model, rate, channels, keep_tracking=True).run(chunks))


@given(seeds, rates, st.sampled_from([1, 2, 6]), st.sampled_from([3, 40, 2000]), st.booleans())
def test_any_chunking_gives_the_same_events(model, seed, rate, channels, pieces, as_bytes):
    whole = int16(np.outer(scene(seed, rate), np.linspace(1, 0.3, channels)))
    stream = np.frombuffer(whole.tobytes(), np.uint8) if as_bytes else whole
    chunks = np.split(stream, np.sort(np.random.default_rng(seed).integers(len(stream), size=pieces)))
    expected = hear(model, whole, rate, channels)
    assert of_type(expected, sdk.Decision)
    assert hear(model, map(bytes, chunks) if as_bytes else chunks, rate, channels) == expected


@given(seeds, seeds, rates, st.floats(1, 5))
def test_later_audio_never_changes_an_earlier_event(model, seed, other_seed, rate, cut_s):
    past = scene(seed, rate)[: int(cut_s * rate)]
    so_far = sdk.StreamSession(model, rate, keep_tracking=True).push(past)
    assert so_far
    for future in (scene(other_seed, rate, 2), np.ones(rate, np.float32)):
        events = hear(model, np.concatenate([past, future]), rate)
        assert events[: len(so_far)] == so_far
        assert all(event.at > cut_s - 0.02 for event in events[len(so_far) :]), "nothing is held back"


@given(st.lists(seeds, min_size=3, max_size=5))
def test_sessions_on_threads_do_not_affect_each_other(model, scene_seeds):
    streams = [np.array_split(scene(seed, seconds=4), 50) for seed in scene_seeds]
    with ThreadPoolExecutor(len(streams)) as pool:
        together = list(pool.map(lambda chunks: hear(model, chunks), streams))
    assert together == [hear(model, chunks) for chunks in streams]


@given(
    seeds,
    st.lists(st.tuples(st.sampled_from(["push", "push", "skip", "flush", "reset"]), st.floats(0, 3)), max_size=12),
)
def test_every_utterance_ends_once_with_one_decision_or_none(model, seed, calls):
    session, samples, events, clock_s = sdk.StreamSession(model), scene(seed, seconds=36), [], 0.0
    for name, seconds in [("push", 2), *calls, ("close", 0)]:
        chunk, samples = samples[: int(seconds * RATE)], samples[int(seconds * RATE) :]
        events += getattr(session, name)(*{"push": [chunk], "skip": [seconds]}.get(name, []))
        clock_s += {"push": len(chunk) / RATE, "skip": seconds}.get(name, 0)
    assert [event.at for event in events] == sorted(event.at for event in events)
    assert events[-1].at <= clock_s + 1e-3
    for number in range(events[-1].utterance + 1):
        own = [event for event in events if event.utterance == number]
        assert of_type(own, sdk.SpeechStarted) == own[:1]
        assert of_type(own, sdk.SpeechEnded) == own[-1:]
        assert len(of_type(own, sdk.Decision)) == (own[-1].reason != "not_speech")
