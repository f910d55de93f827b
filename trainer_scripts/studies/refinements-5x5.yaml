description: Depth, reversal and simple samples on 5 x 5 digits (Table 5), with no extra losses
settings: {recipe: mul5x5-plain}
grid:
  simple_samples:
    none: {simple: 0}
    one digit: {}
    graded: {simple_digits: 4, thin_simple_by: 0.55}
  num_hidden_layers: [1, 8]
  reverse: [false, true]
  seed: [0, 1]
# Second seeds are for all three refinements together, and for each left out. The paper's own samples get the best model.
without:
  - {num_hidden_layers: 1, reverse: false, seed: 1}
  - {simple_samples: none, num_hidden_layers: 1, seed: 1}
  - {simple_samples: none, reverse: false, seed: 1}
  - {simple_samples: one digit, num_hidden_layers: 1}
  - {simple_samples: one digit, reverse: false}
  - {simple_samples: one digit, seed: 1}
