description: Training that long products need with the residue loss, from 4 x 4 to 9 x 9 digits
settings: {recipe: mul8x8}
grid:
  max_steps: [1250, 2500, 5000]
  widths: [4x4, 5x5, 6x6, 7x7, 8x8, 9x9]
  seed: [0, 1, 2]
# The model grows with n digits: 2n + 4 heads of width 8, and 48n neurons in a block. The recipe has that of 8 x 8.
adjust:
  - {when: {widths: 4x4}, set: {num_attention_heads: 12, hidden_size: 96, intermediate_size: 192}}
  - {when: {widths: 5x5}, set: {num_attention_heads: 14, hidden_size: 112, intermediate_size: 240}}
  - {when: {widths: 6x6}, set: {num_attention_heads: 16, hidden_size: 128, intermediate_size: 288}}
  - {when: {widths: 7x7}, set: {num_attention_heads: 18, hidden_size: 144, intermediate_size: 336}}
  - {when: {widths: 9x9}, set: {num_attention_heads: 22, hidden_size: 176, intermediate_size: 432}}
# A size's steps double until it reaches 99 %. From 8 x 8 on, only the recipe's steps are tried.
without:
  - {max_steps: 1250, widths: [7x7, 8x8, 9x9]}
  - {max_steps: 2500, widths: [8x8, 9x9]}
  - {max_steps: 5000, widths: [4x4, 6x6]}
  - {seed: [1, 2], widths: [4x4, 5x5, 6x6, 7x7, 9x9]}
