# One run of `numeral-arith compare --budget large`, which trains it on products too.
recipe: demo
dataset_config: base10_add_2p16_d5
nomirror: auto
num_train_epochs: 4
max_eval_samples: 5000
