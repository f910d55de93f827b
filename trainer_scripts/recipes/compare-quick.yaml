# One run of `numeral-arith compare`: the demo's model, on shorter sums so that it learns them in fewer steps.
recipe: demo
dataset_config: base10_add_2p13_d4
nomirror: auto
num_train_epochs: 6
max_eval_samples: 2000
