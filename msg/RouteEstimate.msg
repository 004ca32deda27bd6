# The perception node's uncalibrated RoutePosition. Act on route_position instead.

string pipeline         # As in OverlapArray.
RoutePosition position  # Its bounds are the head's own quantiles, and its coverage is 0.
