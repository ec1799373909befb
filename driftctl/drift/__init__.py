"""Analysis of recorded steps: findings and the goal tree."""
