"""A simulated robot that repeats taught routes, and the speed policies that are learnt from it."""
