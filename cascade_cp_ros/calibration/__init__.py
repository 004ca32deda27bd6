"""Estimates in, intervals out: what the calibration node does for each frame."""
