"""kalman_filter.py [TRACKS]: learns the noise of tracked objects, by gradients through a Kalman filter in PyTorch.

Each object has 8 positions and 8 velocities, and each of its measurements has a quality of its own, so every step
solves one positive definite system for each track. It times the filter and its backward pass with each solver.
"""

import statistics
import sys
import time
from collections.abc import Callable

import torch
from torch import Tensor

import mgsolve

AXES, STEPS = 8, 20
Solver = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]  # from s and b, the solution and log det s


def with_mgsolve_lu(s: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    return mgsolve.solve_ex(s, b)[0], mgsolve.slogdet(s).logabsdet


def with_mgsolve_cholesky(s: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    return mgsolve.solve_ex(s, b, assume_a="pos")[0], mgsolve.slogdet(s, assume_a="pos").logabsdet


def with_torch_lu(s: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    return torch.linalg.solve_ex(s, b)[0], torch.linalg.slogdet(s).logabsdet


def with_torch_cholesky(s: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    factor = torch.linalg.cholesky_ex(s)[0]
    return torch.cholesky_solve(b, factor), 2 * factor.diagonal(0, -2, -1).log().sum(-1)


def negative_log_likelihood(solver: Solver, log_noises: Tensor, measured: Tensor, quality: Tensor) -> Tensor:
    """`measured` and `quality` have the shape (steps, tracks, axes)."""
    eye = torch.eye(2 * AXES, dtype=measured.dtype, device=measured.device)
    motion = eye + torch.diag(eye[0, 0].expand(AXES), AXES)  # each position gains its velocity
    process, sensor = (2 * log_noises).exp()
    correlation = (eye[:AXES, :AXES] + 1) / 2
    tracks = measured.shape[1]
    state, covariance, total = eye.new_zeros(tracks, 2 * AXES), eye.expand(tracks, -1, -1), eye.new_zeros(())
    for z, weights in zip(measured, quality, strict=True):
        state, covariance = state @ motion.T, (covariance @ motion.T).mT @ motion.T + process * eye
        innovation, seen = z - state[:, :AXES], covariance[:, :AXES]
        s = seen[..., :AXES] + sensor * correlation / (weights[:, :, None] * weights[:, None, :])
        solved, logdet = solver(s, torch.cat([seen, innovation[..., None]], -1))
        update = seen.mT @ solved
        state, covariance = state + update[..., -1], covariance - update[..., :-1]
        total = total + ((innovation * solved[..., -1]).sum(-1) + logdet).mean() / 2
    return total


def simulate(tracks: int, device: str, process: float, sensor: float) -> tuple[Tensor, Tensor]:
    def noise(*shape: int) -> Tensor:
        return torch.randn(*shape, dtype=torch.float64, device=device)

    state, quality, measured = noise(2, tracks, AXES), (noise(STEPS, tracks, AXES) / 2).exp(), []
    for weights in quality:
        state = torch.stack([state[0] + state[1], state[1]]) + process * noise(2, tracks, AXES)
        measured.append(state[0] + sensor * (noise(tracks, AXES) + noise(tracks, 1)) / 2**0.5 / weights)
    return torch.stack(measured), quality


def main() -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    tracks = int(sys.argv[1]) if sys.argv[1:] else 50_000 if device == "cuda" else 500
    torch.manual_seed(0)
    data = simulate(tracks, device, process=0.2, sensor=0.7)
    log_noises = data[0].new_zeros(2).requires_grad_()

    def step(solver: Solver) -> Tensor:
        loss = negative_log_likelihood(solver, log_noises, *data)
        log_noises.grad = torch.autograd.grad(loss, log_noises)[0]
        return loss.detach()

    print(f"{tracks} tracks of {STEPS} steps in float64 on {device}; milliseconds for the filter and its gradient:")
    print("  at first  at the end")
    gradients = []
    for solver in (with_mgsolve_lu, with_torch_lu, with_mgsolve_cholesky, with_torch_cholesky):
        times = []
        # On a GPU, mgsolve compiles kernels for these sizes in the background during the first passes.
        for _ in range(3 if device == "cpu" or tracks < 10_000 else 35 if "mgsolve" in solver.__name__ else 10):
            start = time.perf_counter()
            step(solver).item()
            times.append(1e3 * (time.perf_counter() - start))
        gradients.append(log_noises.grad)
        first, last = statistics.median(times[:5]), statistics.median(times[-5:])
        print(f"{first:10.1f}{last:12.1f}  {solver.__name__.replace('_', ' ')}")
    torch.testing.assert_close(gradients, [gradients[1]] * len(gradients))

    torch.optim.LBFGS([log_noises], max_iter=10, line_search_fn="strong_wolfe").step(lambda: step(with_mgsolve_lu))
    process, sensor = log_noises.exp().tolist()
    print(f"learnt noises: {process:.2f} of the process and {sensor:.2f} of the sensor; the truth is 0.20 and 0.70")
    assert abs(process - 0.2) < 0.02 and abs(sensor - 0.7) < 0.05


if __name__ == "__main__":
    main()
