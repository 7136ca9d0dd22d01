"""Trains the demo's classifier, and writes digits.onnx and seven.npy beside this script.

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits", created by
E. Alpaydin (1998), from the UCI Machine Learning Repository.
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn

FOLDER = Path(__file__).resolve().parent
HELD_OUT = 360
EPOCHS = 30
BATCH = 64


def convolution(before: int, after: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(before, after, 3, padding=1, bias=False), nn.BatchNorm2d(after))


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(convolution(1, 16), nn.ReLU())
        self.residual = nn.Sequential(convolution(16, 16), nn.ReLU(), convolution(16, 16))
        self.head = nn.Sequential(nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(256, 10))

    def forward(self, image: Tensor) -> Any:
        features = self.stem(image)
        return self.head(features + self.residual(features))


def train(images: Tensor, labels: Tensor) -> nn.Module:
    network = Classifier()
    optimiser = torch.optim.AdamW(network.parameters(), lr=3e-3)
    learning_rate = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, EPOCHS)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(BATCH):
            optimiser.zero_grad()
            loss: Any = nn.functional.cross_entropy(network(images[batch]), labels[batch])
            loss.backward()
            optimiser.step()
        learning_rate.step()
    return network.eval()


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    digits = load_digits()
    images = torch.tensor(digits.images / 16, dtype=torch.float32).unsqueeze(1)
    labels = torch.tensor(digits.target)

    network = train(images[:-HELD_OUT], labels[:-HELD_OUT])
    images, labels = images[-HELD_OUT:], labels[-HELD_OUT:]
    right = int((network(images).argmax(dim=1) == labels).sum())
    print(f"{right} of {HELD_OUT} held-out digits are right")

    sample = images[labels == 7][:1]
    np.save(FOLDER / "seven.npy", sample.numpy())
    torch.onnx.export(
        nn.Sequential(network, nn.Softmax(dim=1)).eval(),
        (sample,),
        FOLDER / "digits.onnx",
        input_names=["image"],
        output_names=["probabilities"],
        opset_version=17,
        dynamo=False,
        do_constant_folding=False,  # leaves BatchNorm for the compiler to fold
    )


if __name__ == "__main__":
    main()
