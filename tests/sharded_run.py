"""`trainer_scripts/run.py` with FSDP2 really sharding over CPU ranks.

Accelerate turns FSDP on for accelerators alone, and we refuse it elsewhere. This lifts both guards and nothing else.
"""

import os
import sys

from accelerate import DistributedType, PartialState
from accelerate.state import AcceleratorState
from transformers import TrainerCallback

from numeral_arith.trainer_scripts.settings.flags import parse_command_line
from numeral_arith.trainer_scripts.settings.sources import resolve
from numeral_arith.trainer_scripts.training import arguments
from numeral_arith.trainer_scripts.training import whole_run as training

set_up = AcceleratorState.__init__


def set_up_with_fsdp(self, *given, fsdp_plugin=None, **options):
    set_up(self, *given, fsdp_plugin=fsdp_plugin, **options)
    if fsdp_plugin is not None:
        self.distributed_type = PartialState._shared_state["distributed_type"] = DistributedType.FSDP
        self.fsdp_plugin = fsdp_plugin


class Watch(TrainerCallback):
    def on_train_begin(self, args, state, control, model, **_):
        held = sum(parameter.to_local().numel() for parameter in model.parameters())
        print(f"step {state.global_step}: this rank holds {round(held / model.num_parameters(), 1):.0%} of the weights")

    def on_step_end(self, args, state, control, **_):
        assert str(state.global_step) != os.environ.get("CRASH_AT_STEP"), "the planted crash"


if __name__ == "__main__":
    AcceleratorState.__init__ = set_up_with_fsdp
    arguments._check_sharding = lambda *_: None
    training.run(resolve(parse_command_line(sys.argv[1:])), [Watch()])
