import numpy as np
import pytest
from transformers import WhisperFeatureExtractor

from affect_runtime.frontend import FrontEnd, clip_power, log_mel
from affect_runtime.ticks import TICK_SAMPLES, Ticker, clip_ticks
from support.audio import RATE, speech


@pytest.mark.parametrize("mels", [80, 128])
def test_one_block_equals_whispers_features(mels):
    samples = speech()[: 2 * RATE]
    stock = WhisperFeatureExtractor(feature_size=mels)(samples, sampling_rate=RATE).input_features[0].T
    ours = FrontEnd(mels).features(log_mel(clip_power(samples), mels))
    np.testing.assert_allclose(ours, stock[:200], atol=2e-4)


def test_a_later_shout_leaves_finished_blocks_alone():
    mel = log_mel(clip_power(speech()[: 3 * RATE]), 80)
    louder = np.concatenate([mel[:200], mel[200:] + 4])
    for front_end in (FrontEnd(80), FrontEnd(80, peak_level=0.5)):
        np.testing.assert_array_equal(front_end.features(louder)[:200], front_end.features(mel[:200]))


def test_peak_level_removes_recording_gain():
    front_end = FrontEnd(80, dynamic_range=7, peak_level=0.5)
    loud, quiet = (front_end.features(log_mel(clip_power(speech() * gain), 80)) for gain in (1, 0.01))
    np.testing.assert_allclose(loud, quiet, atol=1e-3)


def test_training_and_streaming_see_the_same_spectra():
    samples = speech()[: 30 * TICK_SAMPLES]
    streamed = np.concatenate([tick.power for tick in clip_ticks(samples)])
    np.testing.assert_allclose(streamed, clip_power(samples), rtol=1e-4, atol=1e-9)


@pytest.mark.parametrize("rate", [8000, 11025, 22050, 44100, 48000, 192000])
def test_resampling_keeps_time_and_pitch(rate):
    ticker = Ticker(rate)
    tone = np.sin(2 * np.pi * 440 * np.arange(20 * rate) / rate).astype(np.float32)
    live = list(ticker.push(tone))
    heard = np.concatenate([tick.samples for tick in [*live, *ticker.finish()]])
    assert len(live) == 199
    assert len(heard) == 20 * RATE
    np.testing.assert_allclose(heard[99:-99], np.sin(2 * np.pi * 440 * np.arange(20 * RATE) / RATE)[99:-99], atol=2e-3)
