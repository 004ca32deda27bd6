"""A camera process for the benchmarks. Its messages are built beforehand, stamped as they leave, and numbered.

Odometry goes out between the frames, at the same rate.

python camera.py FRAMES.npy TOPIC RATE COUNT BAD_EVERY
"""

import sys
import time
from dataclasses import replace

import numpy as np
from nav_msgs.msg import Odometry
from rclpy.node import Node

from cascade_cp_ros.nodes.player import Player, image_message
from cascade_cp_ros.nodes.runtime import ros
from cascade_cp_ros.perception.images import RawImage


def main(path, topic, rate, count, bad_every):
    images = [RawImage.from_pixels(pixels) for pixels in np.load(path)]
    good = [image_message(image) for image in images]
    bad = [
        image_message(replace(images[0], **fault)) for fault in ({"step": 0}, {"data": b"short"}, {"encoding": "16UC1"})
    ]
    with ros([], camera=True):
        node = Node("camera")
        player = Player(node, topic, images[0])
        wheels, odometry = node.create_publisher(Odometry, topic.replace("/image", "/odom"), 5), Odometry()
        odometry.header.frame_id = "odom"
        player.wait_for_subscriber(120)
        start = time.monotonic() + 0.7
        for index in range(count):
            time.sleep(max(0, start + index / rate - time.monotonic()))
            spoilt = bad_every and index % bad_every == bad_every - 1
            message = bad[index // bad_every % len(bad)] if spoilt else good[index % len(good)]
            message.header.stamp, message.header.frame_id = node.get_clock().now().to_msg(), str(index)
            player.publisher.publish(message)
            time.sleep(max(0, start + (index + 0.75) / rate - time.monotonic()))
            odometry.header.stamp, odometry.pose.pose.position.x = node.get_clock().now().to_msg(), 0.03 * index
            wheels.publish(odometry)
        time.sleep(0.6)


if __name__ == "__main__":
    main(*sys.argv[1:3], float(sys.argv[3]), *map(int, sys.argv[4:]))
