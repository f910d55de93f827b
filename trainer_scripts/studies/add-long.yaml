description: Long sums with a built-in window, and with two biases that have to learn where to look. 3,000 steps
settings:
  recipe: add-long
  max_steps: 3000
  eval_splits: test,validation
  eval_digits: 10,20,50,100,200,500,1000
grid:
  positions: [place_bias, pooled_bias, window]
  seed: [0, 1, 2]
