"""A tiny chat model with random weights, and the quirks of real ones."""

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import GenerationConfig, LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from numeral_arith.trainer_scripts.training.everyday import PROSE, REQUESTS

TEMPLATE = (
    "<s><turn>system\nYou are small, and you answer as well as a small model can.<done>\n"
    "{% for message in messages %}<turn>{{ message.role }}\n{{ message.content }}<done>\n{% endfor %}"
    "{% if add_generation_prompt %}<turn>assistant\n{% endif %}"
)


def chat_model(folder, template=TEMPLATE):
    """Its turn ends with another token than EOS, it has no pad token, and its embeddings are tied."""
    tokenizer = Tokenizer(models.BPE())
    splits = [pre_tokenizers.Digits(individual_digits=True), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Sequence(splits), decoders.ByteLevel()
    special, alphabet = ["<s>", "</s>", "<turn>", "<done>"], pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=500, special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator([*PROSE, *REQUESTS[::40]], trainer)
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    names = {"bos_token": "<s>", "eos_token": "</s>", "chat_template": template}
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, **names).save_pretrained(folder)
    shape = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    ids = {"bos_token_id": 0, "eos_token_id": [1, 3]}
    torch.manual_seed(0)
    model = LlamaForCausalLM(LlamaConfig(vocab_size=512, tie_word_embeddings=True, **shape, **ids))
    model.generation_config = GenerationConfig(**ids, do_sample=True, temperature=0.6)
    model.save_pretrained(folder)
    return str(folder)
