"""The exceptions that bad input raises, which a command reports in one line."""

import pickle

USER_ERRORS = (
    OSError,
    EOFError,
    ValueError,
    LookupError,
    RuntimeError,
    FloatingPointError,
    MemoryError,
    ModuleNotFoundError,  # an extra that is not installed
    pickle.UnpicklingError,
)
