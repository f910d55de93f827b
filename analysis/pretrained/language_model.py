"""Ask a pretrained language model as it is: its own tokenizer and chat template, and greedy decoding."""

import copy
import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from transformers import BatchEncoding, GenerationConfig, PreTrainedTokenizerBase

from numeral_arith.analysis.pretrained.answerer import Keep, Question, Reply
from numeral_arith.analysis.pretrained.prompts import digest
from numeral_arith.errors import InputError
from numeral_arith.replies.reply_text import CLOSES_THOUGHT, OPENS_THOUGHT, ends_in_a_thought

# The names under which chat templates take a request for no thinking.
_NO_THINKING = {"enable_thinking": False, "thinking": False}


class LanguageModel:
    """The model and the tokenizer may be in use elsewhere, as in a training loop, and are left as they were."""

    def __init__(
        self, model: Any, tokenizer: PreTrainedTokenizerBase, chat: bool, max_new_tokens: int, batch_size: int
    ) -> None:
        if not hasattr(model, "generate") or model.config.is_encoder_decoder:
            raise InputError(f"a {type(model).__name__} is no causal language model; load it with AutoModelForCausalLM")
        self._tokenizer = tokenizer = copy.deepcopy(tokenizer)
        self._model, self.chat, self._batch_size = model, chat, batch_size
        tokenizer.padding_side = "left"
        # The marks of a thought stay in the text, or the thought would be read as the answer.
        self._dropped = {
            number
            for number, token in tokenizer.added_tokens_decoder.items()
            if token.special and not _may_mark_a_thought(token.content)
        }
        stated = model.generation_config.eos_token_id
        self._ends = {*(stated if isinstance(stated, list) else [stated]), tokenizer.eos_token_id} - {None}
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token or tokenizer.unk_token
        if tokenizer.pad_token is None:
            tokenizer.pad_token = tokenizer.convert_ids_to_tokens(0)
        # The model's own settings may sample, or penalise a repeated digit.
        self._decoding = GenerationConfig(
            do_sample=False,
            max_new_tokens=max_new_tokens,
            eos_token_id=sorted(self._ends) or None,
            pad_token_id=tokenizer.pad_token_id,
        )

    def identity(self, questions: Sequence[Question]) -> dict[str, str]:
        """Whatever makes the answers to these questions, taken from the loaded model, since a name can be reused."""
        model, weights = self._model, hashlib.sha256()
        for name, tensor in sorted(model.state_dict().items()):
            weights.update(name.encode())
            weights.update(tensor.cpu().contiguous().reshape(-1).view(torch.uint8).numpy())
        every_token = [[number] for number in range(len(self._tokenizer))]
        tokens = [self._encoded([self._text(question)])["input_ids"].tolist() for question in questions]
        identity = {
            "weights": weights.hexdigest()[:16],
            "dtype": str(model.dtype),
            "device": model.device.type,
            "config": digest(model.config.to_json_string()),
            "decoding": digest(self._decoding.to_json_string()),
            "tokenizer": digest([self._tokenizer.batch_decode(every_token), sorted(self._dropped)]),
            "prompts": digest(tokens),
        }
        if adapters := getattr(model, "peft_config", None):
            # A set has no steady order, and which modules are adapted shows in the names of the weights.
            settings = [own.to_dict().items() for own in adapters.values()]
            identity["adapter"] = digest([str(item) for own in settings for item in own if type(item[1]) is not set])
        return identity

    def _text(self, question: Question) -> str:
        if not self.chat:
            return str(question["prompt"])
        options = {"tokenize": False, "add_generation_prompt": True, **_NO_THINKING}
        return str(self._tokenizer.apply_chat_template(question["messages"], **options))

    def _encoded(self, texts: list[str]) -> BatchEncoding:
        return self._tokenizer(
            texts, return_tensors="pt", padding=True, add_special_tokens=not self.chat, return_token_type_ids=False
        )

    def answer(self, questions: Sequence[Question], keep: Keep) -> None:
        with self._set_to_answer():
            for start in range(0, len(questions), self._batch_size):
                batch = questions[start : start + self._batch_size]
                for question, reply in zip(batch, self._replies(batch), strict=True):
                    keep(question, reply)

    @contextmanager
    def _set_to_answer(self) -> Iterator[None]:
        """A config that is only passed to `generate` gets its gaps filled from the model's own."""
        modes = {module: module.training for module in self._model.modules()}
        configs = {module: vars(module)["generation_config"] for module in modes if "generation_config" in vars(module)}
        try:
            self._model.eval()
            for module in configs:
                module.generation_config = self._decoding
            yield
        finally:
            for module, config in configs.items():
                module.generation_config = config
            for module, is_training in modes.items():
                module.training = is_training

    def _replies(self, questions: Sequence[Question]) -> list[Reply]:
        tokenizer, texts = self._tokenizer, list(map(self._text, questions))
        inputs = self._encoded(texts)
        start = inputs["input_ids"].shape[1]
        needed = start + self._decoding.max_new_tokens
        if needed > (positions := getattr(self._model.config, "max_position_embeddings", needed)):
            raise InputError(
                f"a question and its answer need {needed} tokens, but the model takes {positions}; ask for less"
            )

        if inputs["input_ids"].max() >= self._model.config.get_text_config().vocab_size:
            raise InputError("the tokenizer has tokens that the model lacks; give the model's own as --tokenizer_name")

        def line_has_ended(ids: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
            return torch.tensor(
                ["\n" in text.lstrip() for text in tokenizer.batch_decode(ids[:, start:])], device=ids.device
            )

        outputs = self._model.generate(
            **inputs.to(self._model.device), stopping_criteria=[] if self.chat else [line_has_ended]
        )
        return [self._read(ids, prompt) for ids, prompt in zip(outputs[:, start:].tolist(), texts, strict=True)]

    def _read(self, ids: list[int], prompt: str) -> Reply:
        end = next((index for index, token in enumerate(ids) if token in self._ends), len(ids))
        text = self._tokenizer.decode([token for token in ids[:end] if token not in self._dropped]).lstrip()
        # Some templates open a thought whatever they are asked.
        if ends_in_a_thought(prompt):
            text = f"<think>{text}"
        return Reply.of(text, end == len(ids), self.chat)


def _may_mark_a_thought(token: str) -> bool:
    return bool(OPENS_THOUGHT.search(token) or CLOSES_THOUGHT.search(token)) or "channel" in token
