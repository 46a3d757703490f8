"""Unfamiliar sound is given more time."""

from dataclasses import replace

import numpy as np

import sdk
from affect_runtime.tables import Tables
from support.audio import of_type, speech


def decided_at(model, distances, patiences):
    familiarity = model.tables.familiarity._replace(distances=distances, softenings=[1, 1], patiences=patiences)
    session = sdk.StreamSession(replace(model, tables=model.tables._replace(familiarity=familiarity)), adapt=False)
    return np.array([decision.at for decision in of_type(session.run(speech()), sdk.Decision)])


def test_only_unfamiliar_sound_is_decided_later(model):
    all_strange, all_familiar = [-9, -8], [8, 9]
    plain = decided_at(model, all_strange, [1, 1])
    patient = decided_at(model, all_strange, [1, 20])
    assert (patient >= plain).all() and (patient > plain).any()
    assert (decided_at(model, all_familiar, [1, 20]) == plain).all()


def test_tables_from_before_patience_open_with_none(model, tmp_path):
    with np.load(model.path / model.manifest.calibration.tables_file) as arrays:
        np.savez(path := tmp_path / "tables.npz", **{name: arrays[name] for name in arrays if name != "patiences"})
    assert Tables.load(path).familiarity.patiences.tolist() == [1, 1]
