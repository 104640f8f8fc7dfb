"""Types, file formats and Franka geometry that every stage shares."""
