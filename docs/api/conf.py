"""Sphinx builds the API reference from the docstrings, and runs their examples."""

project = "gpfp"
extensions = ["sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx.ext.doctest"]
default_role = "code"
autodoc_member_order = "bysource"
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
html_theme_options = {"page_width": "1100px", "fixed_sidebar": True}

doctest_global_setup = """
import os
import tempfile

import matplotlib
import numpy as np
import pandas as pd

import gpfp
from gpfp.datasets.office import simulate_office

matplotlib.use("Agg")
home, scratch = os.getcwd(), tempfile.TemporaryDirectory()
os.chdir(scratch.name)
office = simulate_office()
survey, test = office.train, office.test
radio_map = gpfp.fit(survey)
"""
doctest_global_cleanup = "os.chdir(home); scratch.cleanup()"
