/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Packet capture.  Wireshark reads InfiniBand from pcap only inside ERF
 * records.  Every change to the file is made under flock().
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>
#include "link/capture.h"
#include "link/error.h"

#define PCAP_MAGIC          0xa1b2c3d4
#define PCAP_LINK_ERF       197
#define PCAP_MAX_RECORD     65535
#define ERF_INFINIBAND      21
#define ERF_VARIABLE_LENGTH 0x04
#define SMALLEST_PAGE       4096

typedef struct PcapHeader {
    uint32_t magic;
    uint16_t major;
    uint16_t minor;
    uint32_t reserved[2];
    uint32_t snaplen;
    uint32_t link_type;
} PcapHeader;

typedef struct PcapRecord {
    uint32_t seconds;
    uint32_t microseconds;
    uint32_t kept;
    uint32_t original;
} PcapRecord;

typedef struct ErfRecord {
    __le32 fraction;
    __le32 seconds;
    uint8_t type;
    uint8_t flags;
    __be16 record_length;
    __be16 lost;
    __be16 wire_length;
} ErfRecord;

struct VhfiCapture {
    char *path;
    int fd;
    uint32_t snaplen;
    GByteArray *pending;
    /* A place in the file at which a record is known to begin. */
    off_t boundary;
    char *error;
};

static const PcapHeader file_header = {
    .magic = PCAP_MAGIC,
    .major = 2,
    .minor = 4,
    .snaplen = PCAP_MAX_RECORD,
    .link_type = PCAP_LINK_ERF,
};

static void stop(VhfiCapture *capture, int cause)
{
    capture->error = g_strdup_printf("capture to %s stopped: %s", capture->path,
                                     g_strerror(cause));
    g_warning("vhfi: %s", capture->error);
}

static off_t end_of_whole_records(const VhfiCapture *capture, off_t size)
{
    off_t end = capture->boundary <= size ? capture->boundary : 0;
    PcapRecord record;

    end = MAX(end, (off_t)sizeof(file_header));
    while (pread(capture->fd, &record, sizeof(record), end) == sizeof(record) &&
           end + (off_t)sizeof(record) + record.kept <= size) {
        end += sizeof(record) + record.kept;
    }
    return end;
}

/*
 * SIGKILL can end a write early, but only between pages, so a file of any
 * other size needs no inspection.  Returns the size, or -1.
 */
static off_t trim_torn_record(VhfiCapture *capture)
{
    off_t size = lseek(capture->fd, 0, SEEK_END);

    if (size > 0 && size % SMALLEST_PAGE == 0) {
        size = end_of_whole_records(capture, size);
        if (ftruncate(capture->fd, size)) {
            return -1;
        }
    }
    return size;
}

static bool write_all(int fd, const void *buffer, size_t length)
{
    const uint8_t *bytes = buffer;

    while (length) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, bytes, length));

        if (written < 0) {
            return false;
        }
        bytes += written;
        length -= written;
    }
    return true;
}

/* Appends all of the bytes or none. */
static bool append(VhfiCapture *capture, const void *bytes, size_t length)
{
    if (write_all(capture->fd, bytes, length)) {
        capture->boundary += length;
        return true;
    }
    stop(capture, errno);
    if (ftruncate(capture->fd, capture->boundary) && errno != EINVAL) {
        g_warning("vhfi: %s may end in part of a record", capture->path);
    }
    return false;
}

static void write_pending_locked(VhfiCapture *capture)
{
    capture->boundary = trim_torn_record(capture);
    if (capture->boundary < 0) {
        stop(capture, errno);
    } else if (capture->boundary ||
               append(capture, &file_header, sizeof(file_header))) {
        append(capture, capture->pending->data, capture->pending->len);
    }
}

static void write_pending(VhfiCapture *capture)
{
    if (capture->error) {
        return;
    }
    if (TEMP_FAILURE_RETRY(flock(capture->fd, LOCK_EX))) {
        stop(capture, errno);
    } else {
        write_pending_locked(capture);
        flock(capture->fd, LOCK_UN);
    }
    g_byte_array_set_size(capture->pending, 0);
}

void vhfi_capture_flush(VhfiCapture *capture)
{
    if (capture->pending->len) {
        write_pending(capture);
    }
}

void vhfi_capture_repair(VhfiCapture *capture)
{
    write_pending(capture);
}

static void add_record_headers(GByteArray *out, uint32_t kept, uint32_t length)
{
    uint64_t now = g_get_real_time();
    PcapRecord pcap = {
        .seconds = now / G_USEC_PER_SEC,
        .microseconds = now % G_USEC_PER_SEC,
        .kept = sizeof(ErfRecord) + kept,
        .original = sizeof(ErfRecord) + length,
    };
    ErfRecord erf = {
        .fraction = htole32((now % G_USEC_PER_SEC << 32) / G_USEC_PER_SEC),
        .seconds = htole32(pcap.seconds),
        .type = ERF_INFINIBAND,
        .flags = ERF_VARIABLE_LENGTH,
        .record_length = htobe16(pcap.kept),
        .wire_length = htobe16(length),
    };

    g_byte_array_append(out, (const uint8_t *)&pcap, sizeof(pcap));
    g_byte_array_append(out, (const uint8_t *)&erf, sizeof(erf));
}

void vhfi_capture_add(VhfiCapture *capture, const VhfiPacket *packet)
{
    static const uint8_t vcrc[VHFI_VCRC_SIZE];
    uint32_t length = packet->length + VHFI_VCRC_SIZE;
    uint32_t kept = MIN(length, capture->snaplen);
    uint32_t of_packet = MIN(kept, packet->length);

    if (!capture->error) {
        add_record_headers(capture->pending, kept, length);
        g_byte_array_append(capture->pending, packet->bytes, of_packet);
        g_byte_array_append(capture->pending, vcrc, kept - of_packet);
    }
}

const char *vhfi_capture_error(const VhfiCapture *capture)
{
    return capture->error;
}

/* Appending to, or trimming, any other file would damage it. */
static bool is_empty_or_ours(int fd)
{
    PcapHeader header;

    return lseek(fd, 0, SEEK_END) == 0 ||
           (pread(fd, &header, sizeof(header), 0) == sizeof(header) &&
            !memcmp(&header, &file_header, sizeof(header)));
}

VhfiCapture *vhfi_capture_open(const char *path, uint32_t snaplen,
                               GError **error)
{
    int fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    VhfiCapture *capture;

    if (fd < 0) {
        vhfi_set_error(error, "cannot open capture file %s: %s", path,
                       g_strerror(errno));
        return NULL;
    }
    if (!is_empty_or_ours(fd)) {
        vhfi_set_error(error, "%s is neither empty nor a vhfi capture", path);
        close(fd);
        return NULL;
    }
    capture = g_new0(VhfiCapture, 1);
    capture->path = g_strdup(path);
    capture->fd = fd;
    capture->snaplen = snaplen ? snaplen : UINT32_MAX;
    capture->pending = g_byte_array_new();
    write_pending(capture);
    return capture;
}

void vhfi_capture_close(VhfiCapture *capture)
{
    vhfi_capture_flush(capture);
    close(capture->fd);
    g_byte_array_unref(capture->pending);
    g_free(capture->error);
    g_free(capture->path);
    g_free(capture);
}
