"""Array tools that work on a whole stack of problems at once."""
