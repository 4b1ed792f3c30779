"""What a fit gives back: estimates, posteriors, tests, comparisons and saved state."""
