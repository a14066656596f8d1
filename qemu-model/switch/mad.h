/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Management datagrams.  Their fields are big-endian and seldom whole bytes,
 * so each is named by its first bit and its width.
 */
#ifndef VHFI_SWITCH_MAD_H
#define VHFI_SWITCH_MAD_H

#include "link/packet.h"

#define MAD_SIZE            256
#define MAD_DATA            64      /* the byte at which an attribute begins */
#define SMP_DATA_SIZE       64
#define SMP_INITIAL_PATH    128
#define SMP_RETURN_PATH     192
#define SMP_MAX_HOPS        63

#define QPN_SMI             0
#define QPN_GSI             1
#define QKEY_GSI            0x80010000
#define PKEY_DEFAULT        0xffff

typedef struct VhfiMadPacket {
    struct vhfi_lrh lrh;
    struct vhfi_bth bth;
    struct vhfi_deth deth;
    uint8_t mad[MAD_SIZE];
    uint8_t icrc[VHFI_ICRC_SIZE];
} VhfiMadPacket;

typedef uint32_t MadField;
#define MAD_FIELD(first_bit, bits) ((first_bit) << 8 | (bits))

enum {
    MAD_BASE_VERSION        = MAD_FIELD(0, 8),
    MAD_CLASS               = MAD_FIELD(8, 8),
    MAD_CLASS_VERSION       = MAD_FIELD(16, 8),
    MAD_METHOD              = MAD_FIELD(24, 8),
    SMP_RETURNING           = MAD_FIELD(32, 1),
    MAD_STATUS              = MAD_FIELD(33, 15),
    SMP_HOP_POINTER         = MAD_FIELD(48, 8),
    SMP_HOP_COUNT           = MAD_FIELD(56, 8),
    MAD_TRANSACTION         = MAD_FIELD(64, 64),
    MAD_ATTRIBUTE           = MAD_FIELD(128, 16),
    MAD_MODIFIER            = MAD_FIELD(160, 32),
    SMP_M_KEY               = MAD_FIELD(192, 64),
    SMP_DR_SLID             = MAD_FIELD(256, 16),
    SMP_DR_DLID             = MAD_FIELD(272, 16),
};

/* Of the header, and of each class that the switch serves. */
#define MAD_VERSION 1

enum {
    CLASS_SUBNET            = 0x01,
    CLASS_PERFORMANCE       = 0x04,
    CLASS_DIRECTED          = 0x81,
};

enum {
    METHOD_GET              = 0x01,
    METHOD_SET              = 0x02,
    METHOD_TRAP             = 0x05,
    METHOD_TRAP_REPRESS     = 0x07,
    METHOD_GET_RESPONSE     = 0x81,
};

typedef enum MadStatus {
    STATUS_OK               = 0x00,
    STATUS_BAD_VERSION      = 0x04,
    STATUS_UNSUPPORTED      = 0x0c,
    STATUS_BAD_VALUE        = 0x1c,
} MadStatus;

enum {
    ATTR_NOTICE             = 0x02,
    ATTR_NODE_DESCRIPTION   = 0x10,
    ATTR_NODE_INFO          = 0x11,
    ATTR_SWITCH_INFO        = 0x12,
    ATTR_GUID_INFO          = 0x14,
    ATTR_PORT_INFO          = 0x15,
    ATTR_PKEY_TABLE         = 0x16,
    ATTR_LINEAR_TABLE       = 0x19,
    ATTR_MULTICAST_TABLE    = 0x1b,
    ATTR_MLNX_PORT_INFO     = 0xff90,
};

enum {
    ATTR_CLASS_PORT_INFO    = 0x01,
    ATTR_PORT_COUNTERS      = 0x12,
    ATTR_PORT_COUNTERS_EXT  = 0x1d,
};

/* A Get or a Set.  The answer replaces @data. */
typedef struct MadRequest {
    bool set;
    uint16_t attribute;
    uint32_t modifier;
    unsigned arrival_port;
    uint8_t *data;
} MadRequest;

uint64_t vhfi_mad_get(const uint8_t *bytes, MadField field);
void vhfi_mad_put(uint8_t *bytes, MadField field, uint64_t value);
uint64_t vhfi_mad_largest(MadField field);
/* @fields ends with a zero. */
void vhfi_mad_copy(uint8_t *to, const uint8_t *from, const MadField *fields);

#endif
