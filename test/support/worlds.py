import numpy as np
import trimesh
from PIL import Image


def write_world(path, scale=1.0):
    """A glTF hall with Y up, a patterned shell, and a plain pillar in its middle."""
    size = 12, 3, 5
    pattern = Image.fromarray(np.random.default_rng(0).integers(256, size=(16, 16, 3), dtype=np.uint8))
    shell, pillar = trimesh.creation.box(size), trimesh.creation.box((1, size[1], 1))
    materials = {"baseColorTexture": pattern}, {"baseColorFactor": [200, 30, 30, 255]}
    for part, material in zip((shell, pillar), materials, strict=True):
        uv = part.vertices[:, :2] / 4 + part.vertices[:, 2:] / 5
        part.visual = trimesh.visual.TextureVisuals(uv=uv, material=trimesh.visual.material.PBRMaterial(**material))
        part.apply_translation((0, size[1] / 2, 0)).apply_scale(scale)
    trimesh.Scene([shell, pillar]).export(path)
    return path
