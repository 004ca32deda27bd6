"""A camera, and ears on the nodes' topics."""

import time
from itertools import cycle

from diagnostic_msgs.msg import DiagnosticArray

from cascade_cp_ros.msg import OverlapIntervalArray
from cascade_cp_ros.nodes.player import Player, image_message
from cascade_cp_ros.nodes.runtime import message_type
from cascade_cp_ros.perception.results import Status
from cascade_cp_ros.stamps import nanoseconds, time_message


class Rig:
    def __init__(self, box, map_file, frames):
        self.box, self.map_file, self.frames = box, map_file, frames
        self.intervals = box.record(OverlapIntervalArray, "overlap_intervals")
        self._diagnostics = box.record(DiagnosticArray, "/diagnostics")
        self._route = cycle(frames)

    def start(self, *, qos=5, sample=None, calibration=None, **perception):
        self.perception = self.box.start("perception", **{"map": self.map_file, "device": "cpu"} | perception)
        self.calibration = self.box.start("calibration", **calibration or {})
        self.connect(qos=qos, sample=sample)

    def connect(self, *, qos=5, sample=None):
        self.player = Player(self.box.node, "image", sample or self.frames[0].image, qos=qos)
        self.box.wait_for_nodes(self.player)

    def send(self, image, *, age=0.0, again=True):
        """Publishes one image, and gives the intervals that answer it."""
        message, stamp = image_message(image), time.time_ns() - round(age * 1e9)
        message.header.stamp, message.header.frame_id = time_message(message_type, stamp), "lens"
        self.player.publisher.publish(message)
        # On a busy machine, the very first frame can be lost while the nodes are still finding each other.
        deadline = time.monotonic() + 8
        self.box.wait_for(lambda: self.answers() or time.monotonic() > deadline, "a first answer")
        if not self.answers() and again:
            return self.send(image, age=age, again=False)
        self.box.wait_for(lambda: stamp in self.answers(), "an answer", 20)
        return self.answers()[stamp]

    def answers(self):
        return {nanoseconds(each.header.stamp): each for each in self.intervals if each.header.frame_id}

    def drive_until(self, condition, what):
        def step():
            self.player.publish(next(self._route))
            self.box.spin(0.08)
            return condition()

        self.box.wait_for(step, what)

    def status(self):
        return Status(self.intervals[-1].status) if self.intervals else None

    def health(self, node):
        """The node's latest diagnostic values, with its message."""
        name = f"{self.box.namespace[1:]}/{node}"
        statuses = [status for array in self._diagnostics for status in array.status if status.name == name]
        return (
            {"message": statuses[-1].message, **{each.key: each.value for each in statuses[-1].values}}
            if statuses
            else {"message": ""}
        )

    def call(self, kind, service, **request):
        client = self.box.node.create_client(kind, service)
        self.box.wait_for(client.service_is_ready, service)
        self.box.spin(0.2)
        future = client.call_async(kind.Request(**request))
        self.box.wait_for(future.done, f"an answer from {service}")
        return future.result()
