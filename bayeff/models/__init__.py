"""The models, which tie data, likelihood and prior together."""
