"""What a user would build instead, each as one plain node. `peer_files.py` writes what they read.

python peers.py tuned_dinov2|orb|torch FOLDER --ros-args ...
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import rclpy
from sensor_msgs.msg import Image

from cascade_cp_ros.model.folder import SHORTLIST
from cascade_cp_ros.msg import OverlapInterval, OverlapIntervalArray
from cascade_cp_ros.settings import PAIRS

sys.path.insert(0, str(Path(__file__).parents[1]))
from suite.baselines import Orb, QuantisedCosine, normalised


def _best(overlaps):
    return np.argsort(-overlaps)[:PAIRS]


def tuned_dinov2(folder, stored):
    model = QuantisedCosine(folder / "dinov2.onnx")

    def perceive(rgb, _number):
        cosines = np.einsum("kij,ij->ki", stored["keyframes"], model.describe_pixels(rgb))
        best = _best(cosines.sum(axis=1))
        overlaps = stored["estimator"].predict(cosines[best])
        return best, overlaps, stored["intervals"](overlaps)

    return perceive


def orb(_folder, stored):
    """It is given this package's shortlist for each frame, for nothing."""
    model = Orb()

    def perceive(rgb, number):
        query, shortlist = model.describe_pixels(rgb), stored["shortlists"][number % len(stored["shortlists"])]
        evidence = np.array([model.compare(query, stored["keyframes"][index]) for index in shortlist])
        overlaps, bounds = stored["regressor"].predict_interval(evidence)
        best = _best(overlaps)
        return shortlist[best], overlaps[best], bounds[best, :, 0]

    return perceive


def torch(_folder, stored):
    import torch

    from suite.torch_model import load_networks

    encoder, head = load_networks()

    @torch.inference_mode()
    def perceive(rgb, _number):
        features, descriptor = encoder(torch.from_numpy(normalised(rgb)))
        nearness = np.einsum("ij,j->i", stored["descriptors"], descriptor[0].numpy())
        shortlist = np.argpartition(-nearness, SHORTLIST)[:SHORTLIST]
        overlaps = head(features, torch.from_numpy(stored["features"][shortlist]))[0].numpy()
        best = _best(overlaps)
        return shortlist[best], overlaps[best], stored["regressor"].predict_interval(overlaps[best, None])[1][..., 0]

    return perceive


PEERS = {peer.__name__: peer for peer in (tuned_dinov2, orb, torch)}


def main(kind, folder):
    perceive = PEERS[kind](folder, pickle.loads((folder / f"{kind}.pickle").read_bytes()))

    def on_image(image):
        rgb = np.frombuffer(image.data, np.uint8).reshape(image.height, image.width, 3)
        keyframes, overlaps, bounds = perceive(rgb, int(image.header.frame_id))
        message = OverlapIntervalArray(header=image.header, status=OverlapIntervalArray.OK, coverage=0.9, method=kind)
        message.intervals = [
            OverlapInterval(keyframe=int(keyframe), overlap=float(overlap), lower=float(lower), upper=float(upper))
            for keyframe, overlap, (lower, upper) in zip(keyframes, overlaps, bounds.clip(0, 1), strict=True)
        ]
        publisher.publish(message)

    rclpy.init()
    node = rclpy.create_node("peer")
    publisher = node.create_publisher(OverlapIntervalArray, "overlap_intervals", 10)
    node.create_subscription(Image, "image", on_image, 1)
    rclpy.spin(node)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
