"""Defaults that the commands and the nodes share."""

COVERAGE = 0.9
METHOD = "band"
PAIRS = 5
"""Keyframes published for each frame."""
KEYFRAME_OVERLAP = 0.7
"""Teaching keeps a frame that shares less than this with the last keyframe."""
EVERY = 10
"""Evaluation takes every tenth frame as a keyframe, and scores the others."""
FOLDER_RATE = 10.0
"""Frames a second, for a folder of images."""
FALSE_ALARM_RATE = 0.025
"""The share of ordinary frames that may be called UNFAMILIAR."""
