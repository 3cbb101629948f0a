"""The model as users load it. It runs the exported network, and needs no torch."""
