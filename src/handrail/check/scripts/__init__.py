"""Static analysis of hook commands and their scripts. Nothing is run."""
