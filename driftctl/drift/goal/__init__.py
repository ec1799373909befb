"""Parsing the goal, scoring each step's distance from it, and laying out the tree. No I/O."""
