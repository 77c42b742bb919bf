import numpy as np
from numpy.typing import NDArray

def scan(
    text: bytes,
    delimiter: bytes,
    slots: NDArray[np.intc],
    table: NDArray[np.float64],
    closed: bool,
    longest_line: int,
) -> int | None: ...
