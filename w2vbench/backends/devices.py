"""The kinds of processor that can train and search."""

DEVICES = ("cpu",)


def check_device(name: str) -> str:
    if name not in DEVICES:
        raise ValueError(f"device must be {' or '.join(map(repr, DEVICES))}, not {name!r}")
    return name
