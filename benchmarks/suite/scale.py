"""The commands that need no labels, on 3,000 frames and on 30,000. It takes half an hour."""

from suite.commands import UNLABELLED, costs


def run():
    (small, _), (large, _) = (costs(count, (640, 480), "jpeg", 0.007, UNLABELLED) for count in (3000, 30_000))
    return {
        "scale": [
            {
                "command": name,
                "3,000": str(small[name]),
                "30,000": str(cost),
                "time_ratio": cost.seconds / small[name].seconds,
                "memory_ratio": cost.megabytes / small[name].megabytes,
            }
            for name, cost in large.items()
        ]
    }
