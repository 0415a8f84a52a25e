"""Breaks servers of its own under load, and checks that they keep their promises. `make drills` runs it.

`recovery.py` strikes one of the faults in `faults.py`, `machines.py` runs several servers on one database,
and `soak.py` keeps up a mixed load. Those, `full_disk.py` and `memory_cap.py` each yield a `Promise` for
everything that they check.
"""
