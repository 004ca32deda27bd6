# Bounds on how much one frame shares with one keyframe: 0 <= lower <= overlap <= upper <= 1.

int32 keyframe                          # Index in the map, or -1 for none.
builtin_interfaces/Time keyframe_stamp
float32 overlap
float32 lower
float32 upper
float32 aleatoric                       # The deviation that the estimate's error has on such input.
float32 epistemic                       # How strange the input is. It only ranks frames. Both are 1 with no keyframe.
