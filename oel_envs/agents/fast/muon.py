"""`optimiser.orthogonalised` on the CPU, with all but two of its products on the matrix's shorter side."""

import numpy as np

from oel_envs.agents.fast.products import product
from oel_envs.compiled import kernel


def newton_schulz(matrix: np.ndarray, steps: int, coefficients: tuple[float, float, float]) -> np.ndarray:
    """Each step multiplies by a polynomial of the Gram matrix, so the steps can be gathered into one factor."""
    is_tall, out = len(matrix) > matrix.shape[1], np.empty_like(matrix)
    gram = np.empty((min(matrix.shape),) * 2, np.float32)
    product(*((matrix.T, matrix) if is_tall else (matrix, matrix.T)), gram)
    factor = _factor(gram, steps, np.array(coefficients, np.float32))
    product(*((matrix, factor.T) if is_tall else (factor, matrix)), out)
    return out


@kernel
def _factor(gram: np.ndarray, steps: int, coefficients: np.ndarray) -> np.ndarray:
    size, squares = len(gram), 1e-24
    for row in range(size):
        squares += gram[row, row]
    gram *= np.float32(1 / squares)
    factor, polynomial, spare = np.empty_like(gram), np.empty_like(gram), np.empty_like(gram)
    for step in range(steps):
        product(gram, gram, polynomial)
        for row in range(size):
            for column in range(size):
                polynomial[row, column] = (
                    coefficients[1] * gram[row, column] + coefficients[2] * polynomial[row, column]
                )
            polynomial[row, row] += coefficients[0]
        if step:
            product(polynomial, factor, spare)
            factor, spare = spare, factor
        else:
            factor = polynomial * np.float32(squares**-0.5)
        if step < steps - 1:
            product(polynomial, gram, spare)
            product(spare, polynomial, gram)
    return factor
