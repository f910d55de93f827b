# The model of the scaled-down numeral-systems studies: the demo's, scored on 200 problems for each pair of lengths.
recipe: demo
dataset_config: base10_add_2p13_d5
eval_splits: test,train
max_eval_samples: 5000
