"""A prompt as the Thinker's input tensors, for generation and for fine-tuning.

transformers' own processor would pad every clip to 300 s, find special tokens in users' text, and need torchvision.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import Qwen2Tokenizer, Qwen2VLImageProcessorPil, WhisperFeatureExtractor

from affect_runtime.frames import FRAMES_PER_S, as_video
from affect_runtime.frontend import SAMPLE_RATE, WINDOW
from affect_runtime.graph.network import token_count
from affect_service.pretrained import thinker_config
from affect_service.reasoners.chat import SYSTEM, Audio, Part, Video

_FRAME_PIXELS = {"shortest_edge": 128 * 28 * 28, "longest_edge": 768 * 28 * 28}  # Omni's bounds on a frame's area


class OmniInputs:
    def __init__(self, folder: Path) -> None:
        self._config = thinker_config(folder)
        self.tokenizer: Any = Qwen2Tokenizer.from_pretrained(folder)
        self._features = WhisperFeatureExtractor.from_pretrained(folder)
        self._patches: Any = Qwen2VLImageProcessorPil.from_pretrained(folder)
        self.end_id: int = self.tokenizer.convert_tokens_to_ids("<|im_end|>")

    def text_ids(self, text: str, literal: bool = True) -> list[int]:
        return list(self.tokenizer(text, add_special_tokens=False, split_special_tokens=literal).input_ids)

    def tensors(self, parts: Sequence[Part], answer_ids: Sequence[int] = ()) -> dict[str, Tensor]:
        """A batch of one: the system's turn, the user's, and the assistant's as far as `answer_ids`."""
        config, ids = self._config, self.text_ids(f"<|im_start|>system\n{SYSTEM}<|im_end|>\n<|im_start|>user\n", False)
        mels: list[Tensor] = []
        videos: list[tuple[Tensor, list[int]]] = []
        for part in _joined(parts):
            if isinstance(part, str):
                ids += self.text_ids(part)
            elif isinstance(part, Audio):
                mels.append(self._mel(part))
                body = [config.audio_token_id] * token_count(len(mels[-1]))
                ids += [config.audio_start_token_id, *body, config.audio_end_token_id]
            else:
                videos.append(self._video(part))
                body = [config.video_token_id] * (len(videos[-1][0]) // self._patches.merge_size**2)
                ids += [*self.text_ids("<|vision_bos|>", False), *body, *self.text_ids("<|vision_eos|>", False)]
        ids += [*self.text_ids("<|im_end|>\n<|im_start|>assistant\n", False), *answer_ids]
        tensors = {"input_ids": torch.tensor([ids]), "attention_mask": torch.ones(1, len(ids), dtype=torch.long)}
        if mels:
            pad = torch.nn.utils.rnn.pad_sequence
            tensors["input_features"] = pad(mels, batch_first=True).transpose(1, 2)
            tensors["feature_attention_mask"] = pad([torch.ones(len(mel), dtype=torch.long) for mel in mels], True)
        if videos:
            tensors["pixel_values_videos"] = torch.cat([patches for patches, _ in videos])
            tensors["video_grid_thw"] = torch.tensor([grid for _, grid in videos])
            grid_s = self._patches.temporal_patch_size / FRAMES_PER_S
            tensors["video_second_per_grid"] = torch.full((len(videos),), grid_s)
        return tensors

    def _mel(self, audio: Audio) -> Tensor:
        """(frames, mels)."""
        padded = np.pad(audio.samples, (0, WINDOW))  # the last windows see silence, as with the stock padding
        features = self._features(padded, sampling_rate=SAMPLE_RATE, padding="longest", truncation=False)
        frames = -(-len(audio.samples) // self._features.hop_length)
        return torch.as_tensor(features["input_features"][0]).T[:frames]

    def _video(self, video: Video) -> tuple[Tensor, list[int]]:
        """Patches, and their count in time, height and width."""
        pictures = self._patches(
            as_video(video.frames), size=_FRAME_PIXELS, input_data_format="channels_last", return_tensors="pt"
        )
        _, height, width = pictures["image_grid_thw"][0].tolist()
        depth, area = self._patches.temporal_patch_size, self._patches.patch_size**2
        # A still's patch repeats it through time. A video's holds successive frames there.
        stills = pictures["pixel_values"].reshape(-1, depth, height * width, 3, depth, area)[..., 0, :]
        return stills.permute(0, 2, 3, 1, 4).reshape(-1, 3 * depth * area), [len(stills), height, width]


def _joined(parts: Sequence[Part]) -> list[Part]:
    """Neighbouring texts as one, since a token may span them."""
    joined: list[Part] = []
    for part in parts:
        if isinstance(part, str) and joined and isinstance(joined[-1], str):
            joined[-1] += part
        else:
            joined.append(part)
    return joined
