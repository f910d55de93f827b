# UNTESTED on GPUs. One model split over eight GPUs, for Pythia-6.9b and 12b.
#   accelerate launch --config_file trainer_scripts/launch/fsdp.yaml trainer_scripts/run.py --recipe numerals-paper \
#     --model_name_or_path EleutherAI/pythia-6.9b --learning_rate 2e-5
compute_environment: LOCAL_MACHINE
distributed_type: FSDP
mixed_precision: bf16
num_machines: 1
num_processes: 8
use_cpu: false
fsdp_config:
  fsdp_version: 2
  fsdp_auto_wrap_policy: TRANSFORMER_BASED_WRAP
  fsdp_reshard_after_forward: true
  fsdp_offload_params: false
  # Every rank needs the real embeddings, to build the compact vocabulary from them.
  fsdp_cpu_ram_efficient_loading: false
  # The run folder holds one whole model.
  fsdp_state_dict_type: FULL_STATE_DICT
