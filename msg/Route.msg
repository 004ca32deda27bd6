# The route that the perception node has. It is latched, and sent again when it changes.

string route        # The map's fingerprint.
string path         # The map's file on the perception node's machine, if it has one.
string frame_id     # The frame of the poses, if known.

# The way that was driven while teaching, on the floor. All are empty for a map without poses.
float64[] distance  # Metres along the route, at each point.
float64[] x
float64[] y
float64[] heading   # Radians, anticlockwise. It never wraps.
int32[] gaps        # The points to which the way is unknown.
int32[] keyframes   # Each keyframe's point.

# Wherever the route comes by its first keyframe again, as the pictures show.
float64[] lap_length  # Metres since then.
float64[] lap_turn    # Radians by which the heading has grown.
