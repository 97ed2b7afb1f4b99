"""One function for each command that is not a Trainer call."""
