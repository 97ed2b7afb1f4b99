"""From a photo to a mask, whatever runs the network. No torch."""
