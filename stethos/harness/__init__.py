"""Fitting, folds, devices and model folders, for any task. Knows no hearts and no coughs."""
