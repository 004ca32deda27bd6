# The true overlap of one published pair, learnt later, such as from depth and SLAM.

std_msgs/Header header  # Its stamp is that of the OverlapIntervalArray.
int32 keyframe          # As in the OverlapInterval.
float32 overlap         # From 0 to 1.
