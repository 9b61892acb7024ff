"""Reads what compilers print. docs/testing.md says what each figure means."""
