# SPDX-License-Identifier: GPL-2.0-only
#
# An image around the bundle. BASE is any x86-64 image with Python 3.10 or later:
#
#   make bundle
#   podman build --build-arg BASE=IMAGE -t vhfi -f Containerfile build
#   podman run --rm vhfi vhfi run -- vhfi perftest -- ib_read_bw

ARG BASE=python:3-slim
FROM $BASE
# Python is sure to be there, and tar and xz are not.
RUN --mount=type=bind,target=/mnt \
	python3 -m tarfile -e /mnt/vhfi-*-x86_64.tar.xz /opt && mv /opt/vhfi-*-x86_64 /opt/vhfi
ENV PATH=/opt/vhfi/bin:$PATH
CMD ["vhfi", "--help"]
