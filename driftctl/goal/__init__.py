"""The goal file, each step's distance from the goal, and the tree. Pure."""
