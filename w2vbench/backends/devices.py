"""Checks that a device or a Dask client can be used, and with which settings."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from distributed import Client

DEVICES = ("cpu", "cuda")


def check_device(name: str) -> str:
    """Return the name if this machine can use the device, and otherwise say what it lacks."""
    if name not in DEVICES:
        raise ValueError(f"device must be {' or '.join(map(repr, DEVICES))}, not {name!r}")
    if name == "cuda":
        from w2vbench.backends.cuda.device import check_gpu

        check_gpu()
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
        from w2vbench.backends.cuda.device import cublas

        cublas()


def check_client(client: Client | None) -> Client | None:
    """Return the value if it is None or a Dask client, and otherwise raise an error."""
    if client is not None:
        from w2vbench.backends.dask import workers

        workers.check_client(client)
    return client


def check_cluster_options(device: str, softmax: bool) -> None:
    """Refuse the settings that a cluster cannot train with."""
    if softmax or device != "cpu":
        option = "softmax=True" if softmax else f"device={device!r}"
        raise ValueError(f"{option} trains on one machine only; leave out `client`")
