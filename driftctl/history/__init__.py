"""Looking at earlier steps and getting work back: diff, trace, show, restore and undo."""
