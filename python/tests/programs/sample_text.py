"""Samples from a language model. It knows nothing of gemops."""

import sys

import torch
from transformers import AutoModelForCausalLM

torch.manual_seed(0)
model = AutoModelForCausalLM.from_pretrained(sys.argv[1])
prompt = torch.tensor([[464, 2106, 286]])
print(model.generate(prompt, max_new_tokens=4, do_sample=True, top_k=20, top_p=0.9))
