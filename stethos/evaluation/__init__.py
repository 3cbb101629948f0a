"""Tables and plots that score a model's outputs."""
