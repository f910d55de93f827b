description: A one-layer 5 x 5 model tested on 5 x 1, scaled down
extends: transfer-paper
settings: {recipe: mul5x1-fast, curve_steps: null, max_eval_samples: 5000}
