"""Where the package keeps its CUDA header."""

import os


def get_include() -> str:
    """The folder to give a CUDA compiler with -I, so that it finds <mgsolve/device.cuh>."""
    return os.path.join(os.path.dirname(__file__), "include")
