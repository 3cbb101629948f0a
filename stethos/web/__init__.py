"""The app behind `stethos serve`: its store, its HTTP interface and its pages."""
