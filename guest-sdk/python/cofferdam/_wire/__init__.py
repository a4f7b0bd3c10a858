"""The types and columns of the ABI, to and from Python values."""
