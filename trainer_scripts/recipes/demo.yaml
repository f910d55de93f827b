# The base-10 run of `numeral-arith demo`. The other two differ in dataset_config alone.
dataset_config: base10_add_2p13_d5
model_name_or_path: tiny-neox
num_train_epochs: 10
per_device_train_batch_size: 64
learning_rate: 5e-3
