"""Sampling, augmentation, losses, calibration and the training pipeline. Needs torch."""
