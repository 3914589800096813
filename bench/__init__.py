"""Benchmarks: ``python -m bench`` compares with the peers, and ``asv`` with earlier commits.

asv imports every module here, in an environment without the peers. So no module does any work
on import, and a peer is imported by the function that calls it.
"""
