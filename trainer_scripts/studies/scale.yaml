description: Bases against training size (Figs. 2 to 4, 8 and 10), scaled down to 1-5 digits
settings: {recipe: numerals-small, learning_rate: 1e-2}
grid:
  scale: [12, 13, 14, 15]
  base: [10, 100, 1000]
  operation: [add, mul]
  seed: [0]
# The choices of `rates`.
adjust:
  - {when: {base: 100, operation: add}, set: {learning_rate: 5e-3}}
  - {when: {base: 10, operation: mul}, set: {learning_rate: 5e-3}}
