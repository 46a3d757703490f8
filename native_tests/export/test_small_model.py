import pytest
import torch

from affect_export import small_model
from affect_export.prefixes import utterance_mel
from affect_runtime.bundle import BUILTIN, open_bundle
from affect_service.pooling import PoolingHead
from support.audio import RATE, speech


@pytest.mark.parametrize("length_s", [0.1, 2.0, 4.3])
def test_the_thinker_computes_the_head(random_whisper, length_s):
    torch.manual_seed(0)
    scorer = small_model.small_scorer(str(random_whisper), 2, ("a", "b"), veto=True)
    features = [scorer.task.front_end.features(utterance_mel(speech()[: round(length_s * RATE)], scorer.task))]
    (tokens,) = small_model.encode(scorer, features)
    head = PoolingHead(tokens.shape[1], small_model.WIDTH, 3 * small_model.WIDTH, 3)
    head.mean, head.deviation = torch.randn_like(head.mean) / 4, torch.rand_like(head.mean) + 0.5
    small_model.install(scorer, head)
    torch.testing.assert_close(scorer(features)[0], head(tokens.float()), atol=2e-3, rtol=0)


def test_adaptation_starts_from_the_built_in_model(model):
    manifest, labels = open_bundle(BUILTIN), ("Sadness", "bored", "anger")
    scorer = small_model.small_scorer(manifest.provenance["recipe"]["base"], 2, labels, veto=False)
    samples = speech()[: 3 * RATE]
    (tokens,) = small_model.encode(scorer, [scorer.task.front_end.features(utterance_mel(samples, scorer.task))])
    head = PoolingHead(tokens.shape[1], small_model.WIDTH, 3 * small_model.WIDTH, 3)
    small_model.start_from_bundle(head, BUILTIN, manifest, labels)
    ours = head(tokens.float()).detach().numpy()
    features = scorer.task.front_end.features(utterance_mel(samples, scorer.task))
    theirs = model.backend.new_cache().step([features[:200]], features[200:])
    assert ours[[0, 2]] == pytest.approx(theirs[[model.labels.index("sadness"), model.labels.index("anger")]], abs=0.2)
