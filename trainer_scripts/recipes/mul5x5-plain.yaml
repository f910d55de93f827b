# The budget of every 5 x 5 run in Tables 5 and 6: mul5x5-fast without its extra losses and its choice of rows.
recipe: mul5x5-fast
running_sum_loss: 0
column_loss: 0
large_digit_share: 0
simple_digits: 1
thin_simple_by: null
num_hidden_layers: 4
curve_steps: null
max_eval_samples: 10000
eval_splits: test,validation
