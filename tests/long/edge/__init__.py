"""Compilers and drivers of devices that are not here."""
