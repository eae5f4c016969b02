"""`optimiser.orthogonalised` on the CPU, with all but two of its products on the matrix's shorter side."""

import numpy as np

from oel_envs.agents.fast.blocks import NO, YES
from oel_envs.agents.fast.matmul import matmul
from oel_envs.compiled import kernel


def newton_schulz(matrix: np.ndarray, steps: int, coefficients: tuple[float, float, float]) -> np.ndarray:
    """Each step multiplies by a polynomial of the Gram matrix, so the steps can be gathered into one factor."""
    is_tall, out = YES if len(matrix) > matrix.shape[1] else NO, np.empty_like(matrix)
    gram = np.empty((min(matrix.shape),) * 2, np.float32)
    matmul(matrix, is_tall, matrix, ~is_tall, gram)
    factor = _factor(gram, steps, np.array(coefficients, np.float32))
    matmul(*((matrix, NO, factor, YES) if is_tall else (factor, NO, matrix, NO)), out)
    return out


@kernel
def _factor(gram: np.ndarray, steps: int, coefficients: np.ndarray) -> np.ndarray:
    size, squares = len(gram), 1e-24
    for row in range(size):
        squares += gram[row, row]
    gram *= np.float32(1 / squares)
    factor, polynomial, spare = np.empty_like(gram), np.empty_like(gram), np.empty_like(gram)
    for step in range(steps):
        matmul(gram, NO, gram, NO, polynomial)
        for row in range(size):
            for column in range(size):
                polynomial[row, column] = (
                    coefficients[1] * gram[row, column] + coefficients[2] * polynomial[row, column]
                )
            polynomial[row, row] += coefficients[0]
        if step:
            matmul(polynomial, NO, factor, NO, spare)
            factor, spare = spare, factor
        else:
            factor = polynomial * np.float32(squares**-0.5)
        if step < steps - 1:
            matmul(polynomial, NO, gram, NO, spare)
            matmul(spare, NO, polynomial, NO, gram)
    return factor
