# SPDX-License-Identifier: GPL-2.0-only
"""Sequential write and read by NFS/RDMA, from node2 to a tmpfs on node1."""

import re

from ..control.session import output_of
from ..errors import LabError
from ..lab.hostrun import temporary_lab
from ..lab.products import TOOLS
from ..lab.state import Lab
from . import contenders
from .contenders import Contender, tid_bytes
from .figures import Figure, Row, Trial, compare, interleave
from .host import host_output
from .plan import MIB, MTU, Pace, Plan

_MOUNT = TOOLS.parent / "examples" / "nfs-mount.sh"
_MOUNT_POINT = "/mnt/nfs"
_FILE = f"{_MOUNT_POINT}/bench"
_LEAST_MIB, _MOST_MIB = 8, 256  # the server keeps the file in its memory
_GUESSED_COST_OF_NFS = 10
_STUCK_SECONDS = 90


def row(plan: Plan, block_mib: int) -> Row:
    """Measure with blocks of this size. An RPC carries 1 MiB, so `block_mib` are in flight."""
    with temporary_lab(plan.settings._replace(sm=True)) as lab:
        trials = [_trial(lab, contender, plan, block_mib) for contender in contenders.ALL]
        interleave(trials, plan.rounds)
    writes, reads = ([trial.figures[index] for trial in trials] for index in (0, 1))
    for figures in writes, reads:
        compare(figures, figures[-1])
    return Row(f"NFS/RDMA, sequential direct I/O of {block_mib} MiB", writes + reads)


def _trial(lab: Lab, contender: Contender, plan: Plan, block_mib: int) -> Trial:
    write, read = (Figure(f"{verb}, {contender.name}", "MiB/s") for verb in ("write", "read"))
    pace = Pace(plan.seconds, contender.mib_per_second / _GUESSED_COST_OF_NFS,
                _LEAST_MIB, _MOST_MIB)
    server, client = lab.nodes()
    block = f"bs={block_mib}M"

    def transfer(mib: int) -> tuple[float, list[float]]:
        before = contender.packets(server).sent
        speeds = [_dd(lab, write, mib, "if=/dev/zero", f"of={_FILE}", "oflag=direct", block),
                  _dd(lab, read, mib, f"if={_FILE}", "of=/dev/null", "iflag=direct", block)]
        if contender.packets(server).sent - before < mib * MIB // MTU:
            raise LabError(f"the file did not come through {contender.device}")
        return min(speeds), speeds

    def run() -> list[float]:
        contender.prepare(lab)
        # Only a new connection negotiates TID RDMA again.
        host_output(_MOUNT, contender.server, lab=lab, timeout=_STUCK_SECONDS)
        try:
            return pace.run(transfer)
        finally:
            output_of(client, "sh", "-c", f"rm -f {_FILE}; umount {_MOUNT_POINT}")

    return Trial([write, read], run)


def _dd(lab: Lab, figure: Figure, mib: int, *operands: str) -> float:
    """Run dd and return MiB/s by its own timing, which excludes its start-up."""
    command = f"dd {' '.join(operands)} count={mib}MiB"
    figure.details["command"] = command
    placed = tid_bytes(lab)
    output = output_of(lab.nodes()[1], "sh", "-c", f"exec 2>&1; {command}", timeout=_STUCK_SECONDS)
    copied = re.search(rf"^{mib * MIB} bytes .* copied, (\S+) s", output, re.MULTILINE)
    if not copied:
        raise LabError(f"dd did not copy {mib} MiB")
    figure.note_tid(tid_bytes(lab) - placed, mib * MIB)
    return mib / float(copied[1])
