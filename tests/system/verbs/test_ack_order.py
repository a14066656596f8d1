# SPDX-License-Identifier: GPL-2.0
"""As on hardware, a request completes before the receive of the reply to it."""

import pytest

from harness.verbs import KIB
from harness.work import send, write


def completion_order(host):
    return [found.id for found in host.completions]


@pytest.mark.parametrize("request_", [send, write, lambda: write(64 * KIB)],
                         ids=["send", "write", "tid_write"])
@pytest.mark.parametrize("same_qp", [True, False], ids=["same_qp", "other_qp"])
def test_ack_and_reply_that_arrive_together_complete_in_order(rig, request_, same_qp):
    a, b = rig.tid_pair()
    listener, replier = (a, b) if same_qp else rig.pair()
    held = ["ACKNOWLEDGE", "TID_ACK", "SEND_ONLY"]
    for opcode in held:
        rig.fault(a.host, "hold", dir="rx", opcode=opcode)
    question = a.post(request_())
    b.await_packets("ACK")
    reply_receive = listener.receive()
    replier.post(send(), receives=False)
    replier.await_packets("SEND_ONLY")
    rig.await_hits(a.host, *(len(b.packets(opcode)) for opcode in held[:2]), 1)
    rig.clear_faults()
    for qp in a, replier:
        qp.finish()
    assert completion_order(a.host)[-2:] == [question.id, reply_receive.id]
