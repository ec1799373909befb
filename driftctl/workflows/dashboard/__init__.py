"""What the dashboard shows and does. It reads stores that agents are writing to, so it never keeps one waiting."""
