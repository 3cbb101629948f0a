"""Results in words, and the viewer that the report and the app share."""
