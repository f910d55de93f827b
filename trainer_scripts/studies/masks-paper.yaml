description: Multiplier masks on 5 x 5 with one layer (Table 4), in the authors' settings
settings: {recipe: mul5x1-paper, widths: 5x5, zeroed_digit_share: 0, eval_splits: test}
by_place: true
# The table's own row labels are lost from our copy of the paper. These are our reading of its text and figures.
grid:
  mask: ["0000d", d000d, "000dd", "00ddd", "0dddd", ddddd]
  reverse: [false, true]
