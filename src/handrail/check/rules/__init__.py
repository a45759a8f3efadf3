"""The rules of `check`. Each module finds one family of mistakes in what the loader returns."""
