"""Qwen2.5-Omni's Thinker in this process, one answer at a time."""

import codecs
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import llguidance.hf
import torch
from llguidance import LLMatcher
from torch import Tensor
from transformers import GenerationConfig

from affect_runtime.bundle import checksum
from affect_runtime.errors import RemoteError
from affect_service.pretrained import ADAPTER_WEIGHTS, Adapter, load_thinker, resolve
from affect_service.reasoners import Deadline
from affect_service.reasoners.chat import ALTERNATIVES, MAX_TOKENS, Part, Piece, Token
from affect_service.reasoners.omni_inputs import OmniInputs


class OmniChat:
    def __init__(self, source: str, adapter: str | None = None) -> None:
        folder, cuda = resolve(source), torch.cuda.is_available()
        self.name = f"omni:{Path(source).name}"
        self._inputs = OmniInputs(folder)
        thinker = load_thinker(folder, torch.bfloat16 if cuda else torch.float32)
        if adapter:
            lora = Adapter(resolve(adapter))
            thinker = lora.attach(thinker).merge_and_unload()
            self.name += f"+{checksum(lora.folder / ADAPTER_WEIGHTS)[:8]}"
        self._thinker = thinker.to("cuda" if cuda else "cpu").eval()
        head, end_id = self._thinker.get_output_embeddings(), self._inputs.end_id
        # The vocabulary head is large, and only the last position needs it.
        head.register_forward_pre_hook(lambda _, args: args[0][:, -1:])
        # In place of the checkpoint's, whose sampling and repetition penalty would distort the probabilities.
        self._thinker.generation_config = GenerationConfig(
            do_sample=False, max_new_tokens=MAX_TOKENS, eos_token_id=end_id, pad_token_id=end_id
        )
        self._vocabulary = llguidance.hf.from_tokenizer(self._inputs.tokenizer, head.out_features, end_id)
        self._turn = threading.Semaphore()

    def answer(
        self, parts: Sequence[Part], schema: dict[str, Any], deadline: Deadline, write: Callable[[Piece], None]
    ) -> None:
        spacing: Any = {"whitespace_flexible": False}  # as trained
        matcher = LLMatcher(self._vocabulary, LLMatcher.grammar_from_json_schema(schema, spacing), log_level=0)
        decoder = codecs.getincrementaldecoder("utf-8")("replace")

        def constrain(_ids: Tensor, scores: Tensor) -> Tensor:
            """Leaves greedy decoding one token to choose, and reports it at once."""
            deadline.check()
            allowed = torch.frombuffer(bytearray(matcher.compute_logit_bias()), dtype=torch.uint8).to(scores.device)
            odds, ids = scores[0].float().masked_fill(allowed == 0, -torch.inf).softmax(0).topk(ALTERNATIVES)
            best = int(ids[0])
            if not (odds[0].isfinite() and matcher.consume_token(best)):
                raise RemoteError("internal", "The model gave no usable scores. Check its checkpoint and adapter.")
            if best != self._inputs.end_id:
                texts = [self._vocabulary.decode_bytes([token]) for token in ids.tolist()]
                token = Token(texts[0], {text: p for text, p in zip(texts, odds.tolist(), strict=True) if p})
                write(Piece(decoder.decode(token.text), [token]))
            return torch.full_like(scores, -torch.inf).index_fill(1, ids[:1], 0)

        tensors = self._inputs.tensors(parts)
        with deadline.turn(self._turn), torch.inference_mode():
            inputs = {name: tensor.to(self._thinker.device) for name, tensor in tensors.items()}
            if "input_features" in inputs:
                inputs["input_features"] = inputs["input_features"].to(self._thinker.dtype)
            self._thinker.generate(**inputs, logits_processor=[constrain])
