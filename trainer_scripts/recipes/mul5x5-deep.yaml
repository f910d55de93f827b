# 5 x 5 digits with eight layers, graded simple samples, no extra losses and no curriculum.
# Only some seeds learn the task. For a model that multiplies, take mul5x5.
recipe: mul5x5-fast
num_hidden_layers: 8
running_sum_loss: 0
column_loss: 0
large_digit_share: 0
curve_steps: null
max_eval_samples: 10000
eval_splits: test,validation
