"""Rendered rooms, drives through them, and the demo."""
