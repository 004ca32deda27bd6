# One frame's best keyframes, from the perception node. Act on OverlapIntervalArray instead.

std_msgs/Header header   # The image's.
string pipeline          # Fingerprint of the model, its device and its tables. The calibration node needs the same.
uint8 status             # A constant of OverlapIntervalArray.
string cause             # Why the status is not OK.
Overlap[] overlaps       # The best match on the route, then the others by falling overlap. Never empty.
float32[] descriptor     # The frame's global descriptor, for the cluster method.
