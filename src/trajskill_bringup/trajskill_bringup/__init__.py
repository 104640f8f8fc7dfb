"""The command line, the coordinator and the node graph."""
