description: Depth, reversal and simple samples on 5 x 5 digits (Table 5), with no extra losses
settings: {recipe: mul5x5-deep}
grid:
  simple_samples:
    none: {simple: 0, simple_digits: 1, thin_simple_by: null}
    one digit: {simple_digits: 1, thin_simple_by: null}
    graded: {}
  num_hidden_layers: [1, 8]
  reverse: [false, true]
  seed: [0, 1, 2]
without:
  # The paper's own kind of simple sample is tried on the best model only.
  - {simple_samples: one digit, num_hidden_layers: 1}
  - {simple_samples: one digit, reverse: false}
  # A second seed wherever just one refinement is left out or changed, and a third for all three together.
  - {seed: 1, num_hidden_layers: 1, reverse: false}
  - {seed: 1, simple_samples: none, reverse: false}
  - {seed: 1, simple_samples: none, num_hidden_layers: 1}
  - {seed: 2, simple_samples: [none, one digit]}
  - {seed: 2, num_hidden_layers: 1}
  - {seed: 2, reverse: false}
