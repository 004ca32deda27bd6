"""Intervals in; a speed limit, a lock and steering out."""
