"""Priors. Each kind turns itself into terms of a model's log-posterior."""
