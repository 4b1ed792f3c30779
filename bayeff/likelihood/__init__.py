"""Likelihoods, evaluated at a stack of parameter vectors. Arrays only."""
