"""The walker's physics, compiled for many walkers at once. It follows Box2D 2.3's scheme, for this one body.

The solvers run over `LANES` walkers in loops that the compiler turns into SIMD instructions, so they hold no branch
that depends on a walker. Collision detection, which is mostly branches, runs one walker at a time.
"""
