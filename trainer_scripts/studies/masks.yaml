description: Multiplier masks on 5 x 5 with one layer (Table 4), scaled down
settings:
  recipe: mul5x1-fast
  widths: 5x5
  zeroed_digit_share: 0
  curve_steps: null
  eval_splits: test
  max_eval_samples: 5000
by_place: true
# The table's own row labels are lost from our copy of the paper. These are our reading of its text and figures.
grid:
  mask: ["0000d", d000d, "000dd", "00ddd", "0dddd", ddddd]
  reverse: [false, true]
