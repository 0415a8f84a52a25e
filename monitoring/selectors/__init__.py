"""Holds the reads, with a module for each page or figure."""
