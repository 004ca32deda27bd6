# Bounds on how much one frame shares with one keyframe: 0 <= lower <= overlap <= upper <= 1.

int32 keyframe                          # Index in the map, or -1 for none.
builtin_interfaces/Time keyframe_stamp
float32 overlap
float32 lower
float32 upper
