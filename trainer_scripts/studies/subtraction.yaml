description: Does subtraction follow addition (App. B)? Scaled down to 1-5 digits
settings: {recipe: numerals-small, learning_rate: 5e-3}
grid:
  task: [add, sub]
  base: [10, 100, 1000]
  seed: [0, 1, 2]
# The choices of `rates` for addition.
adjust:
  - {when: {base: 1000}, set: {learning_rate: 1e-2}}
