"""The files and scores of the PhysioNet Challenge 2022. Needs NumPy only."""
