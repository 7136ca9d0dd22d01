"""Pretrained networks from Hugging Face, with inputs like those that they were trained on."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn

MINILM = "Xenova/all-MiniLM-L6-v2"
SENTENCES = [
    "The compiler turned the network into a library that ran on two small cores all night.",
    "A short sentence needs padding.",
]
SAMPLE_RATE = 16_000


@dataclass(frozen=True)
class Example:
    network: nn.Module
    inputs: dict[str, Tensor]
    open_dimensions: list[str]  # names for the leading dimensions of every input


class OneOutput(nn.Module):
    def __init__(self, network: nn.Module, inputs: list[str], output: str) -> None:
        super().__init__()
        self.network = network
        self.inputs = inputs
        self.output = output

    def forward(self, *tensors: Tensor) -> Any:
        return self.network(**dict(zip(self.inputs, tensors, strict=True)))[self.output]


def example(network: nn.Module, inputs: Any, output: str, *open_dimensions: str) -> Example:
    wrapped = OneOutput(network, list(inputs), output).eval().requires_grad_(False)
    return Example(wrapped, dict(inputs), list(open_dimensions))


def load(kind: str, repository: str, **options: Any) -> Any:
    import transformers

    return getattr(transformers, kind).from_pretrained(repository, **options)


def resnet50() -> Example:
    from sklearn.datasets import load_sample_images

    repository = "microsoft/resnet-50"
    photographs = [image.copy() for image in load_sample_images().images]
    inputs = load("AutoImageProcessor", repository)(photographs, return_tensors="pt")
    return example(load("AutoModelForImageClassification", repository), inputs, "logits", "batch")


def distilgpt2() -> Example:
    repository = "distilbert/distilgpt2"
    tokenizer = load("AutoTokenizer", repository)
    tokenizer.pad_token = tokenizer.eos_token
    inputs = tokenizer(SENTENCES, padding=True, return_tensors="pt")
    network = load("AutoModelForCausalLM", repository, use_cache=False)
    return example(network, inputs, "logits", "batch", "sequence")


def sung_vowel(seconds: int) -> Any:
    time = np.arange(seconds * SAMPLE_RATE) / SAMPLE_RATE
    phase = 2 * np.pi * (140 * time + 4 * np.sin(5 * time))
    voice = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 25))
    noise = np.random.default_rng(0).standard_normal(len(time))
    return 0.1 * voice * np.sin(np.pi * time) ** 2 + 0.002 * noise


def whisper_encoder() -> Example:
    repository = "openai/whisper-tiny"
    extractor = load("AutoFeatureExtractor", repository)
    inputs = extractor(sung_vowel(8), sampling_rate=SAMPLE_RATE, return_tensors="pt")
    return example(load("AutoModel", repository).encoder, inputs, "last_hidden_state")


def fetch_minilm(file: str, model: Path) -> None:
    from huggingface_hub import hf_hub_download

    inputs = load("AutoTokenizer", MINILM)(SENTENCES, padding=True, return_tensors="np")
    np.savez(model.with_suffix(".inputs.npz"), **inputs)
    shutil.copyfile(hf_hub_download(MINILM, file), model)


EXPORTED: dict[str, Callable[[], Example]] = {
    "pretrained_resnet50": resnet50,
    "pretrained_distilgpt2": distilgpt2,
    "pretrained_whisper_encoder": whisper_encoder,
}

# Each writes the ONNX file as it was published, and inputs beside it.
PUBLISHED: dict[str, Callable[[Path], None]] = {
    "published_minilm": partial(fetch_minilm, "onnx/model.onnx"),
    "published_minilm_int8": partial(fetch_minilm, "onnx/model_quantized.onnx"),
}
