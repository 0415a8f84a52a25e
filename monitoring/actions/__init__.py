"""Holds the writes that people ask for, with a module for each noun."""
