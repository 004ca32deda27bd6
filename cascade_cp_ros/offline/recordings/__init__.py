"""Bags, folders and maps, each read as one stream of frames."""
