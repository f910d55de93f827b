# The model of the scaled-down numeral-systems studies: the demo's, scored on 200 problems for each pair of lengths.
recipe: demo
eval_splits: test,train
max_eval_samples: 5000
