"""Modes, profiles, bias corrections and checks of a posterior. Arrays only."""
