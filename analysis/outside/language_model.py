"""Ask a pretrained language model as it is: its own tokenizer and chat template, and greedy decoding."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig, PreTrainedTokenizerBase

from numeral_arith.errors import InputError
from numeral_arith.trainer_scripts.machine import default_device, keep_freed_memory, without_weight_bars
from numeral_arith.trainer_scripts.models import loading


def open_tokenizer(name: str) -> PreTrainedTokenizerBase:
    with loading(name):
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False, padding_side="left")
    if not tokenizer("1", add_special_tokens=False)["input_ids"]:
        raise InputError(f"{name} has no tokenizer that can write digits")
    return tokenizer


class LanguageModel:
    @without_weight_bars()
    def __init__(self, name: str, tokenizer: PreTrainedTokenizerBase, chat: bool, max_new_tokens: int) -> None:
        keep_freed_memory()
        device, self._tokenizer, self._chat = default_device(), tokenizer, chat
        with loading(name):
            self._model = AutoModelForCausalLM.from_pretrained(
                name,
                dtype=torch.float32 if device.type == "cpu" else "auto",
                use_safetensors=True,
                trust_remote_code=False,
            ).to(device)
        stated = self._model.generation_config.eos_token_id
        self._ends = {*(stated if isinstance(stated, list) else [stated]), tokenizer.eos_token_id} - {None}
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token or tokenizer.unk_token
        # The model's own settings may sample, or penalise a repeated digit.
        self._model.generation_config = GenerationConfig(
            do_sample=False,
            max_new_tokens=max_new_tokens,
            eos_token_id=sorted(self._ends) or None,
            pad_token_id=tokenizer.pad_token_id,
        )

    def answer(self, rows: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
        """Each row's `prediction`, and whether it was `cut_off`. Without a chat, an answer ends with its line."""
        tokenizer = self._tokenizer
        texts = [
            tokenizer.apply_chat_template(row["messages"], tokenize=False, add_generation_prompt=True)
            if self._chat
            else row["prompt"]
            for row in rows
        ]
        inputs = tokenizer(
            texts, return_tensors="pt", padding=True, add_special_tokens=not self._chat, return_token_type_ids=False
        )
        start = inputs["input_ids"].shape[1]
        needed = start + self._model.generation_config.max_new_tokens
        if needed > (positions := getattr(self._model.config, "max_position_embeddings", needed)):
            raise InputError(
                f"a question and its answer need {needed} tokens, but the model takes {positions}; use fewer --shots"
            )

        def line_has_ended(ids: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
            return torch.tensor(
                ["\n" in text.lstrip() for text in tokenizer.batch_decode(ids[:, start:])], device=ids.device
            )

        outputs = self._model.generate(
            **inputs.to(self._model.device), stopping_criteria=[] if self._chat else [line_has_ended]
        )
        return [self._read(ids) for ids in outputs[:, start:].tolist()]

    def _read(self, ids: list[int]) -> dict[str, Any]:
        end = next((index for index, token in enumerate(ids) if token in self._ends), len(ids))
        text = self._tokenizer.decode(ids[:end], skip_special_tokens=True).lstrip()
        line, newline, _ = (text, "", "") if self._chat else text.partition("\n")
        return {"prediction": line.strip(), "cut_off": end == len(ids) and not newline}
