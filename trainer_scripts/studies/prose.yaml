# It needs state-union.txt in the working folder: the US presidents' State of the Union addresses of 1945 to 2006, which
# are in the public domain. Kathleen Ahrens compiled them from C-SPAN's sources, and NLTK distributes them.
#
#   pip install nltk && python -m nltk.downloader -d nltk_data state_union
#   cat nltk_data/corpora/state_union/*.txt | LC_ALL=C tr -cd '\n -~' > state-union.txt
#
# We took that folder from conda-forge's nltk_data 2022.05.27. The file has 2,073,367 bytes, and this SHA-256:
# 3a81e342eb6745b3272f2497a16d21affe5662f081a6ca25e146d9c7df005be1
#
# The rate was chosen with seed 100, on validation sums without mirrors. For one digit a token among prose, 2.5e-3, 5e-3
# and 1e-2 gave an edit similarity of 44, 53 and 45 %. No other cell was searched, and nor was the model's size.
description: Does the order of the tokenizers hold when nine tokens in ten are prose? Sums of 1-3 digits
settings:
  recipe: compare-quick
  dataset_config: base10_add_2p12_d3
  num_train_epochs: 8
  per_device_train_batch_size: 32
  learning_rate: 5e-3
  eval_splits: test,validation
grid:
  digits_a_token:
    one: {base: 10}
    two: {base: 100}
    three: {base: 1000}
    three, Fourier: {base: 1000, number_embedding: fourier}
  training_data:
    sums alone: {}
    sums among prose: {text_file: state-union.txt, text_share: 0.88}
  seed: [0, 1, 2]
