"""Imagery and outlines on the ground, for the `geo` extra."""
