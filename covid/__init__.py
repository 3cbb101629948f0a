"""A TCN-transformer for COVID-19 from coughs. It is a research tool, not a test, and ships no classifier."""
