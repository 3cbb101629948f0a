"""The heart model: from recordings to murmur and outcome labels."""
