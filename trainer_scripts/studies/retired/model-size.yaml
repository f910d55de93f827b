description: Does a larger model close the gap between bases? Scaled down to 1-5 digits
settings: {recipe: numerals-small, learning_rate: 5e-3}
grid:
  model:
    3 x 64: {}
    4 x 128: {num_hidden_layers: 4, hidden_size: 128, learning_rate: 2.5e-3}
  base: [10, 100, 1000]
  operation: [add, mul]
  seed: [0, 1, 2]
# The choices of `rates`, halved for the model of twice the width.
adjust:
  - {when: {model: 3 x 64, base: 100, operation: mul}, set: {learning_rate: 1e-2}}
  - {when: {model: 3 x 64, base: 1000, operation: add}, set: {learning_rate: 1e-2}}
  - {when: {model: 3 x 64, base: 1000, operation: mul}, set: {learning_rate: 2.5e-3}}
  - {when: {model: 4 x 128, base: 100, operation: mul}, set: {learning_rate: 5e-3}}
  - {when: {model: 4 x 128, base: 1000, operation: add}, set: {learning_rate: 5e-3}}
  - {when: {model: 4 x 128, base: 1000, operation: mul}, set: {learning_rate: 1.25e-3}}
