"""Parsing bash, and tables of the programs that run other programs."""
