"""The cascade-cp command."""
