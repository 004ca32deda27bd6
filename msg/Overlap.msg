# The model's uncalibrated estimate of how much one frame shares with one keyframe.

int32 keyframe                          # Index in the map, or -1 for none.
builtin_interfaces/Time keyframe_stamp
float32 overlap                         # From 0 to 1.
float32 lower_quantile                  # The head's own quantiles. They promise nothing.
float32 upper_quantile
float32 aleatoric                       # The deviation that the estimate's error has on such input.
float32 epistemic                       # How strange the input is. It only ranks frames. Both are 1 with no keyframe.
