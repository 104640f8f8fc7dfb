"""Whole-chain runs in one process, benchmarks and reports."""
