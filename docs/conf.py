"""Sphinx settings: ``sphinx-build -W docs docs/_build``."""

import bayeff

project, release = "bayeff", bayeff.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
default_role = "py:obj"
myst_heading_anchors = 2
autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_use_ivar = True
