# SPDX-License-Identifier: GPL-2.0-only
"""The benchmark's rows by name, and the loop that measures them."""

from contextlib import closing
from typing import Callable, Generator

from ..errors import LabError
from ..lab.settings import IN_BUNDLE
from ..output import say
from . import fabric, footprint, nfs
from .figures import Figure, Row
from .plan import KIB, MIB, Plan
from .speed import Speed

_IN_ONE_LAB: dict[str, Callable[[Speed], Row]] = {
    "read-1m": lambda speed: speed.comparison("ib_read_bw", MIB),
    "write-1m": lambda speed: speed.comparison("ib_write_bw", MIB),
    "read-64k": lambda speed: speed.comparison("ib_read_bw", 64 * KIB),
    "send-64k": lambda speed: speed.comparison("ib_send_bw", 64 * KIB),
    "rate": lambda speed: speed.comparison("ib_read_bw", 64),
    "latency": lambda speed: speed.comparison("ib_read_lat", 2),
    "sizes": Speed.sizes,
    "send-rate": lambda speed: speed.comparison("ib_send_bw", 64),
    "loss": lambda speed: speed.loss("ib_read_bw"),
    "loss-write": lambda speed: speed.loss("ib_write_bw"),
    "switch": Speed.switch,
    "vfio-user": Speed.vfio_user,
    "qps": Speed.qps,
    "large": Speed.large,
    "mpi-pingpong": lambda speed: speed.mpi_rows.pingpong,
    "mpi-allreduce": lambda speed: speed.mpi_rows.allreduce,
}
_ALONE: dict[str, Callable[[Plan], Row]] = {
    "nfs": lambda plan: nfs.row(plan, block_mib=1),
    "nfs-stream": lambda plan: nfs.row(plan, block_mib=8),
    "idle": footprint.idle,
    "device-memory": footprint.device_memory,
    "driver-memory": footprint.driver_memory,
    "up": footprint.up,
    "link-rate": fabric.link_rate,
    "incast": fabric.incast,
    "fabric": fabric.large,
    "growth": footprint.growth,
}

NAMES = [*_IN_ONE_LAB, *_ALONE]
# A bundle would need the network for vfio-user.
ORDINARY_NAMES = [name for name in NAMES if name not in ["growth", *["vfio-user"] * IN_BUNDLE]]
SHORT_NAMES = NAMES[:NAMES.index("sizes") + 1]


def measure(plan: Plan, names: list[str]) -> Generator[tuple[str, Row], None, None]:
    with closing(Speed(plan)) as speed:
        for name in filter(names.__contains__, NAMES):
            say(f"measuring {name}")
            try:
                if name in _IN_ONE_LAB:
                    row = _IN_ONE_LAB[name](speed)
                else:
                    speed.close()
                    row = _ALONE[name](plan)
            except LabError as error:
                row = Row("not measured", [Figure(name, "", failures=[str(error)])])
            yield name, row
            # A failure may leave the guests in a bad state, so the next row boots new ones.
            if row.failed():
                speed.close()
