description: Multiplier masks on 5 x 5 with one layer (Table 4), scaled down
extends: masks-paper
settings: {recipe: mul5x1-fast, curve_steps: null, max_eval_samples: 5000}
