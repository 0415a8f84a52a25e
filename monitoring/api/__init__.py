"""Serves the API, with a module for each resource. `monitoring/urls.py` lists the routes."""
