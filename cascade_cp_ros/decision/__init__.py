"""Intervals in, a speed limit and a lock out."""
