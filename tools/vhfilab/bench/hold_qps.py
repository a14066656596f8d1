# SPDX-License-Identifier: GPL-2.0-only
# mypy: ignore-errors
"""Runs in a guest, as `python3 -c SOURCE DEVICE COMMAND COUNT...`.

It makes RC QPs that are connected to themselves and have each done a READ,
and runs COMMAND in a shell whenever their number is one of the COUNTs.
"""

import os
import signal
import sys

from pyverbs import enums
from pyverbs.addr import AHAttr
from pyverbs.cq import CQ
from pyverbs.device import Context
from pyverbs.mr import MR
from pyverbs.pd import PD
from pyverbs.qp import QP, QPAttr, QPCap, QPInitAttr
from pyverbs.wr import SGE, SendWR

SIZE = 65536
ACCESS = enums.IBV_ACCESS_LOCAL_WRITE | enums.IBV_ACCESS_REMOTE_READ

context = Context(name=sys.argv[1])
lid = context.query_port(1).lid
pd = PD(context)
cq = CQ(context, 1)
mr = MR(pd, 2 * SIZE, ACCESS)
read = SendWR(opcode=enums.IBV_WR_RDMA_READ, num_sge=1, sg=[SGE(mr.buf, SIZE, mr.lkey)])
read.set_wr_rdma(mr.rkey, mr.buf + SIZE)
# With the shortest queues, little of the memory is rdmavt's.
creation = QPInitAttr(qp_type=enums.IBV_QPT_RC, scq=cq, rcq=cq,
                      cap=QPCap(max_send_wr=1, max_recv_wr=1))
connection = QPAttr(port_num=1, path_mtu=enums.IBV_MTU_4096)
connection.ah_attr = AHAttr(dlid=lid, port_num=1)
connection.qp_access_flags = ACCESS
connection.max_rd_atomic = connection.max_dest_rd_atomic = 16


def used_qp():
    qp = QP(pd, creation)
    connection.dest_qp_num = qp.qp_num
    qp.to_rts(connection)
    qp.post_send(read)
    while not (completions := cq.poll()[1]):
        pass
    if completions[0].status:
        sys.exit(f"a READ failed with status {completions[0].status}")
    return qp


qps = []
for count in map(int, sys.argv[3:]):
    qps += [used_qp() for _ in range(count - len(qps))]
    if os.system(sys.argv[2]):
        sys.exit("the command failed")
# Destroying thousands of QPs is slow, so a child keeps them until the guest ends.
if not os.fork():
    signal.pause()
os._exit(0)
