"""Trains the networks. It is the only code that imports torch."""
