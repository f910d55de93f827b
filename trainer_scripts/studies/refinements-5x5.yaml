description: Depth, reversal and simple samples on 5 x 5 digits (Table 5), with no extra losses
settings: {recipe: mul5x5-deep}
grid:
  simple_samples:
    none: {simple: 0, simple_digits: 1, thin_simple_by: null}
    one digit: {simple_digits: 1, thin_simple_by: null}
    graded: {}
  num_hidden_layers: [1, 8]
  reverse: [false, true]
  seed: [0]
# The paper's own kind of simple sample is tried on the best model only.
without:
  - {simple_samples: one digit, num_hidden_layers: 1}
  - {simple_samples: one digit, reverse: false}
