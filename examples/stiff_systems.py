"""stiff_systems.py [SYSTEMS]: implicit Euler steps for many small stiff systems in JAX.

The model is HIRES, eight reactions of a plant to light, with another rate constant in each copy. The step is written
for one system, and vmap turns each of its solves into one call on the batch. It times the steps with each solver.
"""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

import mgsolve

STEP, STEPS, NEWTON_PASSES = 0.5, 20, 3
Solver = Callable[[Array, Array], Array]  # from J and r, the solution of (I - STEP J) x = r


def with_mgsolve(jacobian: Array, residual: Array) -> Array:
    return mgsolve.solve(jacobian, residual, gamma=STEP)


def with_jax(jacobian: Array, residual: Array) -> Array:
    return jnp.linalg.solve(jnp.eye(8) - STEP * jacobian, residual)


def rates(y: Array, binding: Array) -> Array:
    bound = binding * y[5] * y[7]
    return jnp.stack(
        [
            -1.71 * y[0] + 0.43 * y[1] + 8.32 * y[2] + 0.0007,
            1.71 * y[0] - 8.75 * y[1],
            -10.03 * y[2] + 0.43 * y[3] + 0.035 * y[4],
            8.32 * y[1] + 1.71 * y[2] - 1.12 * y[3],
            -1.745 * y[4] + 0.43 * y[5] + 0.43 * y[6],
            -bound + 0.69 * y[3] + 1.71 * y[4] - 0.43 * y[5] + 0.69 * y[6],
            bound - 1.81 * y[6],
            1.81 * y[6] - bound,
        ]
    )


def integrate(solver: Solver, binding: Array) -> Array:
    def step(_: int, before: Array) -> Array:
        def newton(_: int, y: Array) -> Array:
            return y - solver(jax.jacfwd(rates)(y, binding), y - before - STEP * rates(y, binding))

        return jax.lax.fori_loop(0, NEWTON_PASSES, newton, before)

    return jax.lax.fori_loop(0, STEPS, step, jnp.array([1, 0, 0, 0, 0, 0, 0, 0.0057]))


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    on_cpu = jax.default_backend() == "cpu"
    count = int(sys.argv[1]) if sys.argv[1:] else 2000 if on_cpu else 500_000
    bindings, results = jnp.geomspace(28, 280, count), []
    print(f"{count} systems in float64 on {jax.devices()[0].device_kind}; {STEPS} steps take")
    for solver in (with_mgsolve, with_jax):
        run, times = jax.jit(jax.vmap(partial(integrate, solver))), []
        for _ in range(7):
            start = time.perf_counter()
            result = run(bindings).block_until_ready()
            times.append(time.perf_counter() - start)
        results.append(result)
        print(f"{1e3 * statistics.median(times[2:]):10.1f} ms {solver.__name__.replace('_', ' ')}")
    print(f"the results differ by at most {abs(results[0] - results[1]).max():.1e}")
    assert results[0].min() > 0 and jnp.allclose(results[0], results[1], rtol=1e-9, atol=1e-13)


if __name__ == "__main__":
    main()
