/* SPDX-License-Identifier: GPL-2.0-only */
/* The fields that the switch uses in the attributes of subnet management. */
#ifndef VHFI_SWITCH_ATTRIBUTES_H
#define VHFI_SWITCH_ATTRIBUTES_H

#include "switch/mad.h"

enum {
    NODE_BASE_VERSION           = MAD_FIELD(0, 8),
    NODE_CLASS_VERSION          = MAD_FIELD(8, 8),
    NODE_TYPE                   = MAD_FIELD(16, 8),
    NODE_NUM_PORTS              = MAD_FIELD(24, 8),
    NODE_SYSTEM_GUID            = MAD_FIELD(32, 64),
    NODE_GUID                   = MAD_FIELD(96, 64),
    NODE_PORT_GUID              = MAD_FIELD(160, 64),
    NODE_PARTITION_CAP          = MAD_FIELD(224, 16),
    NODE_DEVICE_ID              = MAD_FIELD(240, 16),
    NODE_LOCAL_PORT             = MAD_FIELD(288, 8),
    NODE_VENDOR_ID              = MAD_FIELD(296, 24),
};

typedef enum NodeType {
    NODE_TYPE_ADAPTER = 1,
    NODE_TYPE_SWITCH,
    NODE_TYPE_ROUTER,
} NodeType;

enum {
    SWITCH_LINEAR_CAP           = MAD_FIELD(0, 16),
    SWITCH_MULTICAST_CAP        = MAD_FIELD(32, 16),
    SWITCH_LINEAR_TOP           = MAD_FIELD(48, 16),
    SWITCH_DEFAULT_PORTS        = MAD_FIELD(64, 24),
    SWITCH_LIFETIME             = MAD_FIELD(88, 5),
    SWITCH_PORT_STATE_CHANGE    = MAD_FIELD(93, 1),
};

enum {
    PORT_M_KEY                  = MAD_FIELD(0, 64),
    PORT_GID_PREFIX             = MAD_FIELD(64, 64),
    PORT_LID                    = MAD_FIELD(128, 16),
    PORT_SM_LID                 = MAD_FIELD(144, 16),
    PORT_CAPABILITIES           = MAD_FIELD(160, 32),
    PORT_M_KEY_LEASE            = MAD_FIELD(208, 16),
    PORT_LOCAL_PORT             = MAD_FIELD(224, 8),
    PORT_WIDTH_ENABLED          = MAD_FIELD(232, 8),
    PORT_WIDTH_SUPPORTED        = MAD_FIELD(240, 8),
    PORT_WIDTH_ACTIVE           = MAD_FIELD(248, 8),
    PORT_SPEED_SUPPORTED        = MAD_FIELD(256, 4),
    PORT_STATE                  = MAD_FIELD(260, 4),
    PORT_PHYSICAL_STATE         = MAD_FIELD(264, 4),
    PORT_DOWN_DEFAULT           = MAD_FIELD(268, 4),
    PORT_M_KEY_PROTECT          = MAD_FIELD(272, 2),
    PORT_SPEED_ACTIVE           = MAD_FIELD(280, 4),
    PORT_SPEED_ENABLED          = MAD_FIELD(284, 4),
    PORT_NEIGHBOR_MTU           = MAD_FIELD(288, 4),
    PORT_SM_SL                  = MAD_FIELD(292, 4),
    PORT_VL_CAP                 = MAD_FIELD(296, 4),
    PORT_VL_HIGH_LIMIT          = MAD_FIELD(304, 8),
    PORT_MTU_CAP                = MAD_FIELD(332, 4),
    PORT_STALL_LIMITS           = MAD_FIELD(336, 8),
    PORT_OPERATIONAL_VLS        = MAD_FIELD(344, 4),
    PORT_GUID_CAP               = MAD_FIELD(400, 8),
    PORT_SUBNET_TIMEOUT         = MAD_FIELD(411, 5),
    PORT_RESPONSE_TIME          = MAD_FIELD(419, 5),
    PORT_ERROR_THRESHOLDS       = MAD_FIELD(424, 8),
    PORT_EXT_SPEED_ACTIVE       = MAD_FIELD(496, 4),
    PORT_EXT_SPEED_SUPPORTED    = MAD_FIELD(500, 4),
    PORT_EXT_SPEED_ENABLED      = MAD_FIELD(507, 5),
};

/* In a Set, zero leaves either kind of state as it is. */
typedef enum PortState {
    STATE_DOWN = 1,
    STATE_INIT,
    STATE_ARMED,
    STATE_ACTIVE,
} PortState;

enum {
    PHYSICAL_POLLING            = 2,
    PHYSICAL_DISABLED           = 3,
    PHYSICAL_LINK_UP            = 5,
};

/* 4.096 us times two to this power: about a second. */
#define RESPONSE_TIME 18

enum {
    NOTICE_IS_GENERIC           = MAD_FIELD(0, 1),
    NOTICE_TYPE                 = MAD_FIELD(1, 7),
    NOTICE_PRODUCER             = MAD_FIELD(8, 24),
    NOTICE_TRAP_NUMBER          = MAD_FIELD(32, 16),
    NOTICE_ISSUER_LID           = MAD_FIELD(48, 16),
    NOTICE_SWITCH_LID           = MAD_FIELD(80, 16),
};

#define NOTICE_URGENT       1
#define TRAP_LINK_CHANGE    128

#endif
