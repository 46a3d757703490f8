"""Pictures as hand-made vectors, with an axis for each word."""

import numpy as np
import pytest

from affect_service.seek.index import Index, Picture, Stretch
from affect_service.seek.intent import details
from affect_service.seek.sights import Sights

WORDS = ["dog", "van", "wall", "boat"]


class Encoder:
    def texts(self, texts):
        return np.array([[word in text for word in WORDS] for text in texts]) / 10


def sights(shown, description, length_s=2):
    pictures = [Picture(i * length_s, (i + 1) * length_s, i * length_s, 0, []) for i in range(len(shown))]
    vectors = np.array([[one.get(word, 0) for word in WORDS] for one in shown])
    index = Index(pictures[-1].end, False, [], np.zeros((0, 0)), [], pictures, vectors, [])
    return Sights(index, description, Encoder())


WALL = [{"wall": 1}] * 10


def test_a_fit_that_lasts_beats_one_better_frame():
    seen = sights([*WALL, {"dog": 1}, *WALL, *[{"dog": 0.8}] * 4, *WALL], "dog")
    brief, lasting = (seen.scene_around(Stretch(start_s, start_s + 2)) for start_s in (20, 44))
    assert lasting == (42, 50)
    assert seen.odds(lasting) > seen.odds(brief) and seen.odds(lasting) > 0


def test_details_may_be_in_different_frames():
    seen = sights([*WALL, *[{"dog": 1}] * 4, *WALL, *[{"dog": 1}, {"van": 1}] * 2, *WALL], "a dog and a van")
    assert seen.odds(Stretch(48, 56)) > seen.odds(Stretch(20, 28))


def test_what_stands_out_is_still_absent_if_it_fits_badly():
    assert sights([*WALL, {"boat": 0.2}, *WALL], "boat").odds(Stretch(18, 24)) < -1


@pytest.mark.parametrize("length_s", [0.2, 20])
def test_a_single_picture_is_a_scene(length_s):
    seen = sights([{"dog": 1}], "dog", length_s)
    assert seen.scene_around(Stretch(0, length_s)) == (0, length_s)
    assert seen.odds(Stretch(0, length_s)) > 0 and seen.odds(Stretch(30, 40)) is None


def test_details_are_runs_of_words_of_substance():
    assert details("A dog barks at the red van, very loudly") == ["dog barks", "red van", "loudly"]
