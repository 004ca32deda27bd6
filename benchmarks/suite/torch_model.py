"""DINOv2, and the shipped architecture, in eager PyTorch."""

import numpy as np
import torch
from transformers import Dinov2Model

from cascade_cp_ros.model.backbone import BACKBONE, COLUMNS, IMAGE_SIZE, ROWS, TAPS, WIDTH
from cascade_cp_ros.model.shipped import SHIPPED
from cascade_cp_ros.training.head import Head
from cascade_cp_ros.training.neck import Neck


def _backbone(**options):
    """Its positions are resampled once, and not for every picture."""
    backbone = Dinov2Model.from_pretrained(BACKBONE, **options).eval()
    tokens = torch.zeros(1, 1 + ROWS * COLUMNS, WIDTH)
    positions = backbone.embeddings.interpolate_pos_encoding(tokens, *IMAGE_SIZE[::-1]).detach()
    backbone.embeddings.interpolate_pos_encoding = lambda *_: positions
    return backbone


def _load(module, name):
    module.load_state_dict({key: torch.tensor(array).float() for key, array in np.load(SHIPPED / name).items()})
    return module.eval()


class GlobalFeatures(torch.nn.Module):
    """The class token and the mean patch token of the whole of DINOv2-small."""

    def __init__(self):
        super().__init__()
        self.backbone = _backbone(attn_implementation="eager")  # The default exports with a slow guard against NaN.

    def forward(self, image):
        tokens = self.backbone(image).last_hidden_state[0]
        return torch.nn.functional.normalize(torch.stack([tokens[0], tokens[1:].mean(0)]))


class _Encoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        backbone = _backbone()
        self.embeddings, self.blocks = backbone.embeddings, backbone.encoder.layer[: max(TAPS)]
        self.neck = _load(Neck(), "neck.npz")

    def forward(self, image):
        x, taps = self.embeddings(image), []
        for depth, block in enumerate(self.blocks, 1):
            x = block(x)
            if depth in TAPS:
                taps.append(torch.layer_norm(x[:, 1:], [WIDTH], eps=1e-6))
        features = self.neck.features(torch.cat(taps, 2))
        return features, self.neck.descriptor(features)


def load_networks():
    return _Encoder().eval(), _load(Head(), "head.npz")
