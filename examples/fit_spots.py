#!/usr/bin/env python3
"""Fits a Gaussian spot to each of many small images by Levenberg-Marquardt, as localisation microscopy does.

The same program runs twice, with mgsolve's least squares and with NumPy's QR. With a file name it also draws a
picture, which needs matplotlib:

    fit_spots.py [--images 100000] [--picture spots.png]
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

import mgsolve

Floats = NDArray[np.float32]
Step = Callable[[Floats, Floats, Floats], Floats]

SIDE, ITERATIONS = 7, 8
ROWS, COLUMNS = (axis.ravel() for axis in np.indices((SIDE, SIDE), dtype=np.float32) - SIDE // 2)
# The parameters are height, row, column, width and background. The fit counts each in its usual size.
UNITS = np.array([100, 1, 1, 1, 10], np.float32)


def model(spots: Floats) -> tuple[Floats, Floats]:
    """Each image's pixels, (images, 49), and their derivatives by the five parameters, (images, 49, 5)."""
    height, row, column, width, background = (spots * UNITS).T[..., None]
    down, across = (ROWS - row) / width, (COLUMNS - column) / width
    squared = down**2 + across**2
    bell = np.exp(-squared / 2)
    slope = height * bell / width
    derivatives = [bell, slope * down, slope * across, slope * squared, np.ones_like(bell)]
    return height * bell + background, np.stack(derivatives, -1) * UNITS


def mgsolve_step(jacobians: Floats, residuals: Floats, damp: Floats) -> Floats:
    return mgsolve.lstsq(jacobians, residuals, damp=damp)


def numpy_step(jacobians: Floats, residuals: Floats, damp: Floats) -> Floats:
    """numpy.linalg.lstsq takes one matrix at a time, but its QR takes a batch. The damping is five more rows."""
    below = damp[:, None, None] * np.eye(5, 6, dtype=np.float32)
    stacked = np.concatenate([np.concatenate([jacobians, residuals[..., None]], 2), below], 1)
    r = np.asarray(np.linalg.qr(stacked, "r"))
    return np.asarray(np.linalg.solve(r[:, :5, :5], r[:, :5, 5:])[..., 0], np.float32)


def fit(images: Floats, step: Step) -> tuple[Floats, float]:
    """Returns the spots, and the seconds spent in `step`."""
    spots = np.tile(np.array([1, 0, 0, 1.2, 1], np.float32), (len(images), 1))
    damp = np.full(len(images), 30, np.float32)
    pixels, jacobians = model(spots)
    solving = 0.0
    for _ in range(ITERATIONS):
        residuals = images - pixels
        start = time.perf_counter()
        trial = spots + step(jacobians, residuals, damp)
        solving += time.perf_counter() - start
        new_pixels, new_jacobians = model(trial)
        better = ((images - new_pixels) ** 2).sum(1) < (residuals**2).sum(1)
        spots[better], pixels[better], jacobians[better] = trial[better], new_pixels[better], new_jacobians[better]
        damp *= np.where(better, np.float32(0.3), np.float32(4))
    return spots, solving


def draw(path: str, images: Floats, spots: Floats, truth: Floats) -> None:
    import matplotlib.pyplot as plt

    figure = plt.figure(figsize=(9, 2.9), layout="constrained")
    left, right = figure.subfigures(1, 2, width_ratios=[2, 1])
    left.suptitle("Images, with the true centre (+) and the fitted spot")
    for axes, image, spot, true in zip(left.subplots(2, 5).flat, images, spots, truth, strict=False):
        axes.imshow(image.reshape(SIDE, SIDE), cmap="gray", extent=(-3.5, 3.5, 3.5, -3.5))
        axes.add_patch(plt.Circle((spot[2], spot[1]), spot[3], fill=False, color="tab:orange"))
        axes.plot(true[2], true[1], "+", color="tab:blue")
        axes.set_axis_off()
    errors = right.subplots()
    errors.hist((spots - truth)[:, 1:3].ravel(), 80, range=(-0.3, 0.3))
    errors.set(title="Error of the fitted centre", xlabel="Pixels", yticks=[])
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description="Fits a Gaussian spot to each of many small images.")
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--picture")
    arguments = parser.parse_args()

    random = np.random.default_rng(0)
    truth = random.uniform([0.6, -1, -1, 0.9, 0.5], [2, 1, 1, 1.5, 2], (arguments.images, 5)).astype(np.float32)
    images = random.poisson(model(truth)[0]).astype(np.float32)
    for name, step in (("NumPy", numpy_step), ("mgsolve", mgsolve_step)):
        start = time.perf_counter()
        spots, solving = fit(images, step)
        error = np.sqrt(np.mean((spots - truth)[:, 1:3] ** 2))
        seconds = time.perf_counter() - start
        print(f"{name:8} {solving:.3f} s in least squares, {seconds:.2f} s in all; centres within {error:.4f} pixels")
    if arguments.picture:
        draw(arguments.picture, images, spots, truth)


if __name__ == "__main__":
    main()
