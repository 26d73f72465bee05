"""The kinds of processor that can train and search."""

from w2vbench.backends.cuda.card import check_card, cublas

DEVICES = ("cpu", "cuda")


def check_device(name: str) -> str:
    """Return the name if this machine can use the device, and otherwise say what it lacks."""
    if name not in DEVICES:
        raise ValueError(f"device must be {' or '.join(map(repr, DEVICES))}, not {name!r}")
    if name == "cuda":
        check_card()
    return name


def check_device_options(name: str, hs: bool, softmax: bool, deterministic: bool) -> None:
    """Refuse the settings that the device cannot train with."""
    if name != "cuda":
        return
    if hs:
        raise ValueError("device='cuda' has no hierarchical softmax; use hs=0, or device='cpu'")
    if deterministic:
        raise ValueError("device='cuda' does not repeat exactly; deterministic needs device='cpu'")
    if softmax:
        cublas()
