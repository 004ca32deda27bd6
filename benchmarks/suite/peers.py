"""The peers: the shipped architecture, unquantised, as one plain node on eager PyTorch or stock ONNX Runtime.

python peers.py torch|onnx FOLDER --ros-args ...
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import rclpy
from builtin_interfaces.msg import Time
from sensor_msgs.msg import Image

from cascade_cp_ros.model import dinov2
from cascade_cp_ros.model.backbone import BACKBONE, COLUMNS, IMAGE_SIZE, ROWS, TAPS, WIDTH
from cascade_cp_ros.model.folder import SHORTLIST
from cascade_cp_ros.model.shipped import SHIPPED
from cascade_cp_ros.model.tables import ModuleTables
from cascade_cp_ros.msg import OverlapInterval, OverlapIntervalArray


def load(module, name):
    import torch

    module.load_state_dict({key: torch.tensor(array).float() for key, array in np.load(SHIPPED / name).items()})
    return module.eval()


def torch_encoder():
    import torch
    from transformers import Dinov2Model

    from cascade_cp_ros.training.neck import Neck

    class Encoder(torch.nn.Module):
        def __init__(self):
            super().__init__()
            backbone = Dinov2Model.from_pretrained(BACKBONE)
            self.embeddings, self.blocks = backbone.embeddings, backbone.encoder.layer[: max(TAPS)]
            self.neck = load(Neck(), "neck.npz")
            tokens = torch.zeros(1, 1 + ROWS * COLUMNS, WIDTH)
            positions = self.embeddings.interpolate_pos_encoding(tokens, *IMAGE_SIZE[::-1]).detach()
            self.embeddings.interpolate_pos_encoding = lambda *_: positions

        def forward(self, image):
            x, taps = self.embeddings(image), []
            for depth, block in enumerate(self.blocks, 1):
                x = block(x)
                if depth in TAPS:
                    taps.append(torch.layer_norm(x[:, 1:], [WIDTH], eps=1e-6))
            features = self.neck.features(torch.cat(taps, 2))
            return features, self.neck.descriptor(features)

    return Encoder().eval()


def preprocess(rgb):
    small = cv2.resize(rgb, IMAGE_SIZE, interpolation=cv2.INTER_AREA)
    return np.ascontiguousarray(((small / np.float32(255) - dinov2.PIXEL_MEAN) / dinov2.PIXEL_STD).transpose(2, 0, 1))[
        None
    ]


def prepare(folder, keyframes):
    """Write the files that the peers read: their own export of the encoder, and the same keyframes."""
    import torch

    example = torch.from_numpy(preprocess(np.zeros((480, 640, 3), np.uint8)))
    torch.onnx.export(torch_encoder(), (example,), folder / "peer.onnx", input_names=["image"], verbose=False)
    np.savez(
        folder / "peer.npz",
        features=[each.features for each in keyframes],
        descriptors=[each.descriptor for each in keyframes],
    )


def calibration_pairs():
    ranks = ModuleTables.load(SHIPPED / "downstream.npz").by_match_rank[:5]
    return np.concatenate([(table.predicted.point, table.target.point) for table in ranks], axis=1)


def crepes_intervals(estimates, truths):
    """Mondrian, with one category for each fifth of the scale."""
    from crepes import ConformalRegressor

    edges = np.linspace(0.2, 0.8, 4)
    regressor = ConformalRegressor().fit(truths - estimates, bins=np.digitize(estimates, edges))
    return lambda overlaps: regressor.predict_int(
        overlaps, bins=np.digitize(overlaps, edges), confidence=0.9, y_min=0, y_max=1
    )


def on_torch(_folder):
    import torch
    from mapie.regression import SplitConformalRegressor
    from sklearn.linear_model import LinearRegression

    from cascade_cp_ros.training.head import Head

    torch.set_grad_enabled(False)
    encoder, head, (estimates, truths) = torch_encoder(), load(Head(), "head.npz"), calibration_pairs()
    mapie = SplitConformalRegressor(
        LinearRegression().fit(estimates[:, None], estimates), confidence_level=0.9, prefit=True
    )
    mapie.conformalize(estimates[:, None], truths)

    @torch.inference_mode()
    def encode(image):
        return [part.numpy() for part in encoder(torch.from_numpy(image))]

    @torch.inference_mode()
    def compare(query, keyframes):
        return head(torch.from_numpy(query), torch.from_numpy(keyframes))[0].numpy()

    return encode, compare, lambda overlaps: mapie.predict_interval(overlaps[:, None])[1][..., 0].clip(0, 1)


def on_onnx(folder):
    from onnxruntime import InferenceSession

    encoder, head = (
        InferenceSession(path, providers=["CPUExecutionProvider"])
        for path in (folder / "peer.onnx", SHIPPED / "head.onnx")
    )
    return (
        lambda image: encoder.run(None, {"image": image}),
        lambda query, keyframes: head.run(["overlap"], {"query": query, "keyframes": keyframes})[0],
        crepes_intervals(*calibration_pairs()),
    )


def main(kind, folder):
    encode, compare, intervals = {"torch": on_torch, "onnx": on_onnx}[kind](folder)
    stored = dict(np.load(folder / "peer.npz"))

    def on_image(image):
        features, descriptor = encode(
            preprocess(np.frombuffer(image.data, np.uint8).reshape(image.height, image.width, 3))
        )
        shortlist = np.argpartition(-(stored["descriptors"] @ descriptor[0]), SHORTLIST)[:SHORTLIST]
        overlaps = compare(features, stored["features"][shortlist])
        best = np.argsort(-overlaps)[:5]
        message = OverlapIntervalArray(header=image.header, status=OverlapIntervalArray.OK, coverage=0.9, method=kind)
        message.intervals = [
            OverlapInterval(
                keyframe=int(shortlist[i]),
                keyframe_stamp=Time(),
                overlap=float(overlaps[i]),
                lower=float(lower),
                upper=float(upper),
            )
            for i, (lower, upper) in zip(best, intervals(overlaps[best]), strict=True)
        ]
        publisher.publish(message)

    rclpy.init()
    node = rclpy.create_node("peer")
    publisher = node.create_publisher(OverlapIntervalArray, "overlap_intervals", 10)
    node.create_subscription(Image, "image", on_image, 1)
    rclpy.spin(node)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
