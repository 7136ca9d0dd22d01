"""The networks of the benchmark suite, at batch 1 with seeded weights."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
import torchvision
from torch import Tensor, nn

CALIBRATION_BATCH = 8


@dataclass(frozen=True)
class Workload:
    build: Callable[[], nn.Module]
    draw_inputs: Callable[[int], dict[str, Tensor]]  # given the batch size


def dqn() -> nn.Module:
    layers: list[nn.Module] = []
    for before, after, kernel, stride in [(4, 32, 8, 4), (32, 64, 4, 2), (64, 64, 3, 1)]:
        layers += [nn.Conv2d(before, after, kernel, stride), nn.ReLU()]
    layers += [nn.Flatten(), nn.Linear(64 * 7 * 7, 512), nn.ReLU(), nn.Linear(512, 18)]
    return nn.Sequential(*layers)


def dcgan() -> nn.Module:
    layers: list[nn.Module] = []
    stages = [(100, 512, 1, 0), (512, 256, 2, 1), (256, 128, 2, 1), (128, 64, 2, 1)]
    for before, after, stride, padding in stages:
        upsample = nn.ConvTranspose2d(before, after, 4, stride, padding, bias=False)
        layers += [upsample, nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*layers, nn.ConvTranspose2d(64, 3, 4, 2, 1, bias=False), nn.Tanh())


def vit() -> nn.Module:
    network: Any = torchvision.models.vit_b_16()
    # torchvision zeroes the head, which would hide every error before it.
    network.heads.head.reset_parameters()
    return nn.Sequential(network)


class LstmLanguageModel(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(10_000, 650)
        self.lstm = nn.LSTM(650, 650, num_layers=2, batch_first=True)
        self.decoder = nn.Linear(650, 10_000)

    def forward(self, tokens: Tensor) -> Any:
        states, _ = self.lstm(self.embedding(tokens))
        return self.decoder(states)


class MiniLm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        import transformers

        config = transformers.AutoConfig.for_model(
            "bert",
            hidden_size=384,
            num_hidden_layers=6,
            num_attention_heads=12,
            intermediate_size=1536,
        )
        self.encoder = build_transformer(transformers.AutoModel, config, add_pooling_layer=False)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Any:
        return self.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state


class DistilGpt2(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        import transformers

        config = transformers.AutoConfig.for_model("gpt2", n_layer=6, use_cache=False)
        self.decoder = build_transformer(transformers.AutoModelForCausalLM, config)

    def forward(self, input_ids: Tensor) -> Any:
        # Without a mask, transformers derives one by an operator that the older exporter lacks.
        return self.decoder(input_ids=input_ids, attention_mask=torch.ones_like(input_ids)).logits


def build_transformer(family: Any, config: Any, **options: Any) -> Any:
    return family.from_config(config, attn_implementation="eager", **options)


def normal(*shape: int) -> Callable[[int], dict[str, Tensor]]:
    return lambda batch: {"input": torch.randn(batch, *shape)}


def tokens(length: int, vocabulary: int) -> Callable[[int], dict[str, Tensor]]:
    return lambda batch: {"input_ids": torch.randint(vocabulary, (batch, length))}


def padded_sentence(batch: int) -> dict[str, Tensor]:
    mask = (torch.arange(128) < 100).long().repeat(batch, 1)
    return {"input_ids": torch.randint(30_522, (batch, 128)) * mask, "attention_mask": mask}


def image_classifier(name: str) -> Workload:
    return Workload(partial(torchvision.models.get_model, name), normal(3, 224, 224))


WORKLOADS = {
    "resnet18": image_classifier("resnet18"),
    "mobilenet_v2": image_classifier("mobilenet_v2"),
    "lstm": Workload(LstmLanguageModel, tokens(35, 10_000)),
    "dqn": Workload(dqn, normal(4, 84, 84)),
    "dcgan": Workload(dcgan, normal(100, 1, 1)),
    "resnet50": image_classifier("resnet50"),
    "squeezenet": image_classifier("squeezenet1_1"),
    "efficientnet_b0": image_classifier("efficientnet_b0"),
    "vit_b_16": Workload(vit, normal(3, 224, 224)),
    "minilm": Workload(MiniLm, padded_sentence),
    "distilgpt2": Workload(DistilGpt2, tokens(64, 50_257)),
}


def make_realistic(network: nn.Module, batch: dict[str, Tensor]) -> None:
    """Replaces the initial values that would hide a compiler's errors.

    A fresh bias is often zero and a fresh BatchNorm is the identity, so that leaving either out
    would change nothing. With measured statistics, activations also neither vanish nor explode.
    """
    for name, parameter in network.named_parameters():
        if name.endswith("bias") and not parameter.any():
            parameter.normal_(std=0.1)
        elif (parameter == 1).all():
            parameter.uniform_(0.5, 1.0)
    norms = [module for module in network.modules() if isinstance(module, nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = None  # a plain average, here of one batch
        norm.train()
    if norms:
        network(*batch.values())
    network.eval()


def instantiate(name: str) -> tuple[nn.Module, dict[str, Tensor]]:
    """The network and its example inputs, the same on every call."""
    torch.manual_seed(0)
    workload = WORKLOADS[name]
    network = workload.build().eval().requires_grad_(False)
    make_realistic(network, workload.draw_inputs(CALIBRATION_BATCH))
    return network, workload.draw_inputs(1)
