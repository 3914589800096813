"""The rules by which refinement moves prototypes."""
