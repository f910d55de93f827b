description: Equal problems a step against equal tokens a step, scaled down to 1-5 digits
settings: {recipe: numerals-small, learning_rate: 5e-3}
grid:
  step:
    64 problems: {}
    # What 64 additions take in base 10, so that base keeps its steps and the others lose some.
    844 tokens: {tokens_per_step: 844}
  base: [10, 100, 1000]
  seed: [0, 1, 2]
# The choices of `rates` for addition.
adjust:
  - {when: {base: 1000}, set: {learning_rate: 1e-2}}
