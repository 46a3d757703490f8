"""Fits the whole-utterance model whose answers are the gain labels of calibration."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from tqdm import tqdm

from affect_export.clips import Clip, select, speaker_digests
from affect_export.train import training_labels
from affect_export.utterances import load_utterances
from affect_runtime.frontend import Floats
from affect_service.acoustic import AcousticEncoder, AcousticHead

_INVERSE_PENALTY = 0.003


def train_acoustic(
    clips: Sequence[Clip],
    base: str,
    layers: int,
    labels: Sequence[str] | None = None,
) -> AcousticHead:
    labels = training_labels(clips, labels)
    rows, encoder = select(clips, "train", labels), AcousticEncoder(base, layers)
    statistics = np.stack([encoder.statistics(one) for one in tqdm(load_utterances(rows), "encoding")])
    weight, bias = fit_head(statistics, [labels.index(clip.label) for clip in rows])
    return AcousticHead(base, layers, labels, weight, bias, {"clips": len(rows), "speakers": speaker_digests(rows)})


def fit_head(statistics: Floats, answers: Sequence[int]) -> tuple[Floats, Floats]:
    """Logistic regression, with the standardisation folded into its weight and bias."""
    scaler = StandardScaler().fit(statistics)
    fitted = LogisticRegression(C=_INVERSE_PENALTY, class_weight="balanced", max_iter=500)
    fitted.fit(scaler.transform(statistics), answers)
    weight = fitted.coef_ / scaler.scale_
    bias = fitted.intercept_ - weight @ scaler.mean_
    if len(weight) == 1:  # two classes come back as one logit
        weight, bias = np.concatenate([0 * weight, weight]), np.concatenate([[0], bias])
    return weight.astype(np.float32), bias.astype(np.float32)
