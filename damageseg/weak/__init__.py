"""Masks from weak labels: prompts from a classifier, a detector or drawn boxes, and SAM to answer them."""
