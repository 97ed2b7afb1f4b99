"""Photos and label formats, read into one Sample type; and their writers. No torch."""
