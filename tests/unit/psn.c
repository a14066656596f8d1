/* SPDX-License-Identifier: GPL-2.0-only */
/* PSN arithmetic. */
#include "rig.h"

TEST(psn, wraps_at_31_bits)
{
    g_assert_cmphex(vhfi_psn_add(0xffffff, 1), ==, 0x1000000);
    g_assert_cmphex(vhfi_psn_add(VHFI_PSN_MASK, 1), ==, 0);
    g_assert_cmphex(vhfi_psn_add(0, -1), ==, VHFI_PSN_MASK);
}

TEST(psn, difference_undoes_addition)
{
    for (unsigned i = 0; i < 10000; i++) {
        uint32_t psn = g_random_int() & VHFI_PSN_MASK;
        int32_t step = g_random_int_range(-(1 << 30), 1 << 30);
        uint32_t later = vhfi_psn_add(psn, step);

        g_assert_cmpint(vhfi_psn_diff(later, psn), ==, step);
        g_assert_cmpint(vhfi_psn_diff(later | VHFI_BTH_ACK_REQ, psn), ==, step);
    }
}

TEST(psn, flow_parts)
{
    uint32_t psn = vhfi_flow_psn(0x12345, 0x678) | VHFI_BTH_ACK_REQ;

    g_assert_cmphex(vhfi_flow_generation(psn), ==, 0x12345);
    g_assert_cmphex(vhfi_flow_seq(psn), ==, 0x678);
    g_assert_cmphex(vhfi_flow_psn(VHFI_FLOW_GEN_IDLE, VHFI_FLOW_SEQ_MASK), ==,
                    VHFI_PSN_MASK);
}
