"""Ask a pretrained language model as it is: its own tokenizer and chat template, and greedy decoding."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import AutoTokenizer, BatchEncoding, GenerationConfig, PreTrainedTokenizerBase

from numeral_arith.analysis.answers.reply_text import CLOSES_THOUGHT, OPENS_THOUGHT, ends_in_a_thought
from numeral_arith.analysis.pretrained.prompts import digest
from numeral_arith.dataset_builder.numerals.tokenizer_files import open_fast_tokenizer
from numeral_arith.errors import InputError
from numeral_arith.trainer_scripts.machine import device_named, without_weight_bars
from numeral_arith.trainer_scripts.models.loading import load_weights, loading

# The names under which chat templates take a request for no thinking.
_NO_THINKING = {"enable_thinking": False, "thinking": False}


def open_tokenizer(name: str) -> PreTrainedTokenizerBase:
    if Path(name).suffix == ".json":
        tokenizer = open_fast_tokenizer(name)
    else:
        with loading(name):
            tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False, padding_side="left")
    if not tokenizer("1", add_special_tokens=False)["input_ids"]:
        raise InputError(f"{name} has no tokenizer that can write digits")
    return tokenizer


class LanguageModel:
    @without_weight_bars()
    def __init__(
        self, name: str, tokenizer: PreTrainedTokenizerBase, chat: bool, max_new_tokens: int, device: str | None
    ) -> None:
        where, self._tokenizer, self._chat = device_named(device), tokenizer, chat
        with loading(name):
            self._model = load_weights(name, torch.float32 if where.type == "cpu" else "auto").to(where)
        # The marks of a thought stay in the text, or the thought would be read as the answer.
        self._dropped = {
            number
            for number, token in tokenizer.added_tokens_decoder.items()
            if token.special and not _may_mark_a_thought(token.content)
        }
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

    def identity(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, str]:
        """Whatever makes the answers to these questions, taken from the loaded model, since a name can be reused."""
        model, weights = self._model, hashlib.sha256()
        for name, tensor in sorted(model.state_dict().items()):
            weights.update(name.encode())
            weights.update(tensor.cpu().contiguous().reshape(-1).view(torch.uint8).numpy())
        every_token = [[number] for number in range(len(self._tokenizer))]
        tokens = [self._encoded([self._text(row)])["input_ids"].tolist() for row in rows]
        return {
            "weights": weights.hexdigest()[:16],
            "dtype": str(model.dtype),
            "device": model.device.type,
            "config": digest(model.config.to_json_string()),
            "decoding": digest(model.generation_config.to_json_string()),
            "tokenizer": digest([self._tokenizer.batch_decode(every_token), sorted(self._dropped)]),
            "prompts": digest(tokens),
        }

    def _text(self, row: Mapping[str, Any]) -> str:
        if not self._chat:
            return str(row["prompt"])
        options = {"tokenize": False, "add_generation_prompt": True, **_NO_THINKING}
        return str(self._tokenizer.apply_chat_template(row["messages"], **options))

    def _encoded(self, texts: list[str]) -> BatchEncoding:
        return self._tokenizer(
            texts, return_tensors="pt", padding=True, add_special_tokens=not self._chat, return_token_type_ids=False
        )

    def answer(self, rows: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
        """Each row's `prediction`, and whether it was `cut_off`. Without a chat, an answer ends with its line."""
        tokenizer, texts = self._tokenizer, list(map(self._text, rows))
        inputs = self._encoded(texts)
        start = inputs["input_ids"].shape[1]
        needed = start + self._model.generation_config.max_new_tokens
        if needed > (positions := getattr(self._model.config, "max_position_embeddings", needed)):
            raise InputError(
                f"a question and its answer need {needed} tokens, but the model takes {positions}; ask for less"
            )

        def line_has_ended(ids: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
            return torch.tensor(
                ["\n" in text.lstrip() for text in tokenizer.batch_decode(ids[:, start:])], device=ids.device
            )

        outputs = self._model.generate(
            **inputs.to(self._model.device), stopping_criteria=[] if self._chat else [line_has_ended]
        )
        return [self._read(ids, prompt) for ids, prompt in zip(outputs[:, start:].tolist(), texts, strict=True)]

    def _read(self, ids: list[int], prompt: str) -> dict[str, Any]:
        end = next((index for index, token in enumerate(ids) if token in self._ends), len(ids))
        text = self._tokenizer.decode([token for token in ids[:end] if token not in self._dropped]).lstrip()
        # Some templates open a thought whatever they are asked.
        if ends_in_a_thought(prompt):
            text = f"<think>{text}"
        line, newline, _ = (text, "", "") if self._chat else text.partition("\n")
        return {"prediction": line.strip(), "cut_off": end == len(ids) and not newline}


def _may_mark_a_thought(token: str) -> bool:
    return bool(OPENS_THOUGHT.search(token) or CLOSES_THOUGHT.search(token)) or "channel" in token
