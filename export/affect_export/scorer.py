"""Label logits from transformers' own Thinker. It is trained, and it is the reference for every bundle."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from affect_export.task import Task
from affect_runtime.frontend import Floats
from affect_runtime.graph.network import token_count


class Scorer(nn.Module):
    def __init__(self, thinker: Any, task: Task) -> None:
        super().__init__()
        self.thinker = thinker
        self.task = task

    def forward(self, features: Sequence[Floats]) -> Tensor:
        """Prefixes, each (frames, mels), to logits (prefixes, answers). Nothing is cached."""
        task, device = self.task, self.thinker.device

        def padded(rows: list[Tensor]) -> Tensor:
            return pad_sequence(rows, batch_first=True).to(device)

        audio_id = self.thinker.config.audio_token_id
        ids = [
            torch.tensor([*task.prompt_ids, *[audio_id] * token_count(len(prefix)), *task.suffix_ids])
            for prefix in features
        ]
        last = (torch.arange(len(ids)), torch.tensor([len(row) - 1 for row in ids]))
        # The vocabulary head is large, and only each last position needs it.
        with self.thinker.get_output_embeddings().register_forward_pre_hook(lambda _, args: args[0][last]):
            logits: Tensor = self.thinker(
                input_ids=padded(ids),
                attention_mask=padded([torch.ones_like(row) for row in ids]),
                input_features=padded([torch.from_numpy(prefix) for prefix in features]).transpose(1, 2),
                feature_attention_mask=padded([torch.ones(len(prefix), dtype=torch.long) for prefix in features]),
                use_cache=False,
            ).logits
        return logits[:, list(task.answer_ids)].float()
