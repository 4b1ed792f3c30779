"""From data as people have them to clean arrays. One path serves every model and `predict`."""
