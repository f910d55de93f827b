description: Grouping and answer order in base 1000, scaled down to 1-5 digits
# At 2^13 rows, base 1000 has learnt too little for a format to show. The rate was the best of three at this size.
settings: {recipe: numerals-small, learning_rate: 1e-2, dataset_config: base1000_add_2p15_d5}
grid:
  grouping:
    from the right: {}
    from the left: {left: true}
  reverse: [false, true]
  seed: [0, 1, 2]
