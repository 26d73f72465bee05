"""The error message for an optional dependency that is not installed."""


def missing_extra(what: str, extra: str) -> str:
    """Return a message which says that `what` needs an extra, and how to install it."""
    # w2vbench is not on PyPI, so a command that named it could fetch a stranger's package.
    return f"{what} needs the extra `{extra}`; in a checkout, run pip install '.[{extra}]'"
