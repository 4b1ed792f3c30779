"""Samplers and quadrature. Each method sees only a `Density`. Arrays only."""
