# Where on the route one frame is, and which way to turn. Treat 0.5 s without this message as STALE.

std_msgs/Header header                 # The image's. With no image, the present time and an empty frame.
uint8 status                           # A constant of OverlapIntervalArray.
string cause                           # Why the status is not OK.

string route                           # The map's fingerprint, as in Route.
int32 keyframe                         # The best match, or -1 for none.
builtin_interfaces/Time keyframe_stamp
bool sure                              # False if the robot may be lost, or at a place that only looks like this one.
bool recognised                        # Whether it looks much like that keyframe, by the estimate alone. An UNFAMILIAR
                                       # frame is never sure, but may be recognised; a covered lens is neither.
bool has_distance                      # False for a map without poses.
float64 distance                       # Metres along the route. It lies between keyframes, and has no interval.
bool has_pose
geometry_msgs/PoseStamped keyframe_pose  # As taught: the camera's if from a recording, and else the odometry's.

# How far right of its place in the keyframe the scene lies, in picture widths. If it is positive, turn right.
# The bounds hold for frames that share at least 0.2 with the keyframe. Under any status but OK, they are [-1, 1].
float32 shift
float32 shift_lower
float32 shift_upper
float64 coverage

bool near_poor_stretch                 # Whether teaching met a poor view near the last place that was sure.
float32 poor_length                    # For how many metres.
