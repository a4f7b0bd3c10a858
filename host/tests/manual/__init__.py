"""Follows the tutorials and the cookbook, and checks the links of the whole manual."""
