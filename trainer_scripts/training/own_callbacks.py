"""Passes Trainer's events to the user's callbacks, and carries their attributes and the losses' through checkpoints."""

import inspect
import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from torch import nn
from transformers import TrainerCallback, TrainerControl, TrainerState
from transformers.trainer_callback import ExportableState

from numeral_arith.errors import suggestion
from numeral_arith.trainer_scripts.settings.own_parts import Part

logger = logging.getLogger(__name__)

_EVENTS = [name for name in vars(TrainerCallback) if name.startswith("on_")]
_GIVEN = dict.fromkeys(
    ("model", "processing_class", "optimizer", "lr_scheduler", "train_dataloader", "logs", "metrics")
)
# A module's weights and buffers are in these, and are checkpointed with the model.
_OF_EVERY_MODULE = set(vars(nn.Module()))


class OwnCallbacks(ExportableState):
    def __init__(self, parts: Sequence[Part], losses: Sequence[tuple[Part, nn.Module]]) -> None:
        self._callbacks = [(part, _made(part)) for part in parts if part.setting == "callback"]
        self._stateful = [*self._callbacks, *losses]

    def __getattr__(self, event: str) -> Any:
        if event not in _EVENTS:
            raise AttributeError(event)
        return partial(self._pass_on, event)

    def state(self) -> dict[str, Any]:
        kept = [
            {name: _as_json(value) for name, value in vars(own).items() if name not in _OF_EVERY_MODULE}
            for _, own in self._stateful
        ]
        return {"args": {}, "attributes": {}, "kept": kept}

    def on_train_begin(self, args: Any, state: TrainerState, control: TrainerControl, **options: Any) -> TrainerControl:
        kept = state.stateful_callbacks[type(self).__name__]["kept"] if state.global_step else []
        # The event may read the attributes, or reset them.
        self._restore(kept)
        control = self._pass_on("on_train_begin", args, state, control, **options)
        self._restore(kept)
        for (part, _), texts in zip(self._stateful, kept, strict=False):
            if lost := [name for name, text in texts.items() if text is None]:
                logger.warning("In %s, %s cannot be kept as JSON, and will start afresh", part, ", ".join(lost))
        return control

    def _restore(self, kept: list[dict[str, str | None]]) -> None:
        for (_, own), texts in zip(self._stateful, kept, strict=False):
            vars(own).update({name: json.loads(text) for name, text in texts.items() if text is not None})

    def _pass_on(
        self, event: str, args: Any, state: TrainerState, control: TrainerControl, **options: Any
    ) -> TrainerControl:
        for part, callback in self._callbacks:
            with part.blamed():
                returned = getattr(callback, event)(args, state, control, **options)
            if not isinstance(returned, TrainerControl | None):
                raise part.fault(f"must return its control or None from {event}, not a {type(returned).__name__}")
            control = returned or control
        return control


def _made(part: Part) -> TrainerCallback:
    part.check_subclass(TrainerCallback, example="transformers.TrainerCallback")
    with part.blamed():
        callback = part.value()
    for name in (name for name in dir(callback) if name.startswith("on_") and callable(getattr(callback, name))):
        if name not in _EVENTS:
            raise part.fault(f"has a method {name}, which is no event of Trainer's{suggestion(name, _EVENTS)}")
        try:
            inspect.signature(getattr(callback, name)).bind(None, None, None, **_GIVEN)
        except TypeError:
            raise part.fault(f"must take (self, args, state, control, **kwargs) in {name}") from None
    return callback


def _as_json(value: Any) -> str | None:
    """None for a value that would not come back as it is."""
    with suppress(TypeError, ValueError):
        text = json.dumps(value)
        return text if json.loads(text) == value else None
    return None
