"""The hot loops, in Numba. They know arrays and nothing else.

A kernel's source is a factory: it takes the constants to specialise on, and returns a function of raw
pointers and whole numbers. `native` compiles it once and keeps the machine code on disk; `tape` strings
calls together and replays them on threads. Numba takes a second to start, so the modules in `source`
are imported only when something has to be compiled.
"""
