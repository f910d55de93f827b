# The base-10 run of `numeral-arith demo`. The others differ in base and number_embedding.
dataset_config: base10_add_2p13_d5
nomirror: auto
model_name_or_path: tiny-neox
num_train_epochs: 10
per_device_train_batch_size: 64
learning_rate: 5e-3
