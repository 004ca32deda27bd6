# One frame's calibrated intervals. Under any status but OK, the bounds are [0, 1].
# Treat 0.5 s without this message as STALE.

uint8 UNCALIBRATED=0  # The tables are too small for this coverage, or are not the perception node's.
uint8 OK=1
uint8 UNFAMILIAR=2    # The input is unlike the calibration data.
uint8 STALE=3         # The camera or the perception node is silent, late or frozen.
uint8 INVALID=4       # The frame could not be decoded or compared.

std_msgs/Header header       # The image's. With no image, the present time and an empty frame.
uint8 status
string cause                 # Why the status is not OK.
float64 coverage
string method
bool proven                  # Whether the method's coverage is proven for exchangeable data.
OverlapInterval[] intervals  # The best match on the route, then the others by falling overlap. Never empty.
