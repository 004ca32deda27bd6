"""A frame in, estimates out: decoding, the map, and the per-frame code of the perception node."""
