"""Writes a small encoder and head that keep the model contract, as a start for your own.

    ./run python examples/own_model.py own [--quantiles]

The encoder's features are the colours of a coarse grid. The head correlates two such grids. That
is a poor model, and calibration will say so with wide intervals.
"""

import argparse
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

HEIGHT, WIDTH = 48, 64


class Encoder(nn.Module):
    def forward(self, image):
        """image is uint8 [1, height, width, RGB]. Any further preprocessing goes in the graph."""
        grid = functional.avg_pool2d(image.float().permute(0, 3, 1, 2), 8).flatten(2)
        grid = grid - grid.mean(dim=2, keepdim=True)
        features = grid / grid.square().sum().sqrt()
        return features, features.flatten(1)


class Head(nn.Module):
    def __init__(self, quantiles):
        super().__init__()
        self.quantiles = quantiles

    def forward(self, query, keyframes):
        """query is one frame's features, and keyframes those of several."""
        overlap = (query * keyframes).sum(dim=(1, 2)).clamp(0, 1)
        doubt = 0.3 * (1 - overlap)
        return (overlap, overlap - doubt, overlap + doubt) if self.quantiles else overlap


def write(folder, quantiles):
    folder.mkdir(parents=True)
    image = torch.randint(256, (1, HEIGHT, WIDTH, 3), dtype=torch.uint8)
    names = {"input_names": ["image"], "output_names": ["features", "descriptor"]}
    torch.onnx.export(Encoder(), (image,), folder / "encoder.onnx", **names, dynamo=False)

    features, _ = Encoder()(image)
    outputs = ["overlap", "lower", "upper"] if quantiles else ["overlap"]
    torch.onnx.export(
        Head(quantiles),
        (features, features.repeat(3, 1, 1)),
        folder / "head.onnx",
        input_names=["query", "keyframes"],
        output_names=outputs,
        dynamic_axes={name: {0: "pairs"} for name in ["keyframes", *outputs]},
        dynamo=False,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write an example encoder.onnx and head.onnx.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--quantiles", action="store_true", help="give lower and upper outputs too")
    write(**vars(parser.parse_args()))
