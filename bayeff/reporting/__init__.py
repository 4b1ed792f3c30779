"""Tables, plots and reports. Matplotlib and Jinja2 are imported on first use."""
