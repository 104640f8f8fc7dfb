"""MetaWorld's 50 tasks, with their physics and success tests untouched."""
