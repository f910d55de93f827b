# One run of the numeral-systems paper: Pythia-70m from scratch, at the rate and epochs of its Table 4.
dataset_config: base10_add_2p13
model_name_or_path: EleutherAI/pythia-70m
init: scratch
learning_rate: 2e-4
num_train_epochs: 10
# Packs of 2,048 tokens (App. F). One for each of its eight GPUs is our reading.
tokens_per_step: 16384
# The paper names no optimizer or schedule, so those are our defaults. App. E scores as many training rows as test rows.
eval_splits: test,train,extrapolation
max_eval_samples: 97850
