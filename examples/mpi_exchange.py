# SPDX-License-Identifier: GPL-2.0-only
"""Every rank sends every other rank messages of several sizes, and checks those it gets."""

import random

from mpi4py import MPI

SIZES = [1, 1000, 65536, 1 << 20]

world = MPI.COMM_WORLD


def message(source, destination, size):
    return random.Random(f"{source} {destination} {size}").randbytes(size)


checked = 0
for size in SIZES:
    for distance in range(1, world.size):
        destination = (world.rank + distance) % world.size
        source = (world.rank - distance) % world.size
        received = bytearray(size)
        world.Sendrecv(message(world.rank, destination, size), destination,
                       recvbuf=received, source=source)
        if received != message(source, world.rank, size):
            print(f"rank {world.rank} got wrong data from rank {source}", flush=True)
            world.Abort(1)
        checked += size

reports = world.gather(f"rank {world.rank} on {MPI.Get_processor_name()} checked {checked} bytes")
total = world.allreduce(checked)
if world.rank == 0:
    print(*reports, f"{world.size} ranks checked {total} bytes", sep="\n")
