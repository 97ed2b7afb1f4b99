"""A module for each kind of dataset."""
