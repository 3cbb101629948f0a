"""Where recordings and labels come from, and how people are split into folds."""
