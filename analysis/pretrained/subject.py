"""What `probe` was given: a model by name, in memory or behind a server, and its tokenizer. Each opens when needed."""

import re
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from numeral_arith.errors import InputError
from numeral_arith.files import expanded, read_json

# How Pythia and OLMo name their revisions, and Trainer its folders.
_STEP = re.compile(r"(?i)(?:step|checkpoint)[-_]?(\d+)")


@dataclass
class Subject:
    # Each of these two is a name or an object.
    model: Any
    own_tokenizer: Any
    adapter: str | None
    revision: str | None
    base_url: str | None
    device: str | None

    def __post_init__(self) -> None:
        self.model, self.own_tokenizer = (
            expanded(given) if isinstance(given, str | PathLike) else given
            for given in (self.model, self.own_tokenizer)
        )
        if self.is_live and self.base_url is not None:
            raise InputError("with --base_url, give the model's name on that server")
        if self.is_live or self.base_url is not None:
            for name in (name for name in ("adapter", "revision", "device") if getattr(self, name) is not None):
                kind = "is already loaded" if self.is_live else "runs on a server"
                raise InputError(f"--{name} says how to load a model, but this one {kind}")
            return
        from numeral_arith.analysis.pretrained.weights import base_of

        if not (self.adapter or self.is_a_tokenizer) and (base := base_of(self.model)):
            self.model, self.adapter = base, self.model

    @property
    def is_live(self) -> bool:
        return not isinstance(self.model, str)

    @property
    def is_a_tokenizer(self) -> bool:
        if self.is_live:
            return not hasattr(self.model, "forward")
        if self.base_url is not None:
            return False
        from numeral_arith.dataset_builder.numerals.tokenizer_files import names_a_file, names_a_rule

        return names_a_rule(self.model) or names_a_file(self.model)

    @property
    def is_a_rule(self) -> bool:
        """Whether its tokenizer is a bare digit rule."""
        from numeral_arith.dataset_builder.numerals.tokenizer_files import names_a_rule

        given = self.model if self.own_tokenizer is None else self.own_tokenizer
        return isinstance(given, str) and names_a_rule(given)

    @property
    def name(self) -> str:
        if self.is_live:
            return getattr(self.model, "name_or_path", "") or type(self.model).__name__
        return self.model + f"@{self.revision}" * bool(self.revision) + f" + {self.adapter}" * bool(self.adapter)

    def checkpoint(self) -> dict[str, Any]:
        """The training `step` that its name gives, if any, and the `series`: what the other steps' names share."""
        found = [] if self.is_live else list(_STEP.finditer(self.name))
        if not found:
            return {"series": self.name, "step": None}
        return {"series": self.name[: found[-1].start()].rstrip("@/-_ ") or ".", "step": int(found[-1][1])}

    @cached_property
    def tokenizer(self) -> Any:
        """None for a served model, unless the user names one."""
        given = self.own_tokenizer
        if given is None and self.base_url is not None:
            return None
        from numeral_arith.analysis.pretrained.weights import at_revision, open_tokenizer

        if given is None and self.is_live:
            if not self.is_a_tokenizer:
                raise InputError("a model that is already loaded needs its tokenizer too: probe(model, tokenizer)")
            given = self.model
        elif given is None and self.adapter and Path(self.adapter, "tokenizer_config.json").is_file():
            given = self.adapter
        elif given is None:
            given = at_revision(self.model, self.revision, with_weights=False)
        tokenizer = open_tokenizer(given)
        if not tokenizer("1", add_special_tokens=False)["input_ids"]:
            raise InputError(f"{self.name} has no tokenizer that can write digits; name one with --tokenizer_name")
        return tokenizer

    def check_reads_words(self) -> None:
        stored = Path(self.name) / "numeral_format.json"
        is_ours = not self.is_live and stored.exists() and not read_json(stored).get("is_whole")
        if (
            is_ours
            or self.is_a_rule
            or self.tokenizer.unk_token_id in self.tokenizer("What is", add_special_tokens=False)["input_ids"]
        ):
            raise InputError(f"{self.name} reads no words; use `numeral-arith evaluate`, or --tokenizer_only")

    @cached_property
    def loaded(self) -> Any:
        from numeral_arith.analysis.pretrained.weights import at_revision, open_model

        if self.is_live:
            return self.model
        return open_model(at_revision(self.model, self.revision, with_weights=True), self.adapter, self.device)
