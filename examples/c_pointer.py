"""A fitted model as a C function pointer: `int classify(const double *row)`."""

import ctypes
from typing import Any

import numba
import numpy as np
from numba import types
from sklearn.datasets import load_iris

import fastcondense as fc
from fastcondense.kernels import classify

X, y = load_iris(return_X_y=True)
condensate = fc.PrototypeClassifier(6, random_state=0).fit(X, y).condensate_
MODEL = condensate.arrays()  # Numba compiles a global's arrays into the function.


@numba.cfunc(types.intc(types.CPointer(types.float64)))
def classify_row(row: Any) -> int:
    return classify(MODEL, numba.carray(row, len(MODEL.offset)))


# Any language can call this address, without the GIL, for as long as `classify_row` lives.
from_c = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_double))(classify_row.address)

numbers = [from_c((ctypes.c_double * 4)(*row)) for row in X]
agreement = np.mean(condensate.classes[numbers] == condensate.predict(X))
print(f"Agreement with predict: {agreement:.0%}")
print(f"A row with a NaN: {from_c((ctypes.c_double * 4)(np.nan, 3, 1, 0))}")
