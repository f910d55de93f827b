# UNTESTED on GPUs. One copy of the model on each of eight GPUs.
#   accelerate launch --config_file trainer_scripts/launch/ddp.yaml trainer_scripts/run.py --recipe numerals-paper
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
mixed_precision: bf16
num_machines: 1
num_processes: 8
use_cpu: false
