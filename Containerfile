# SPDX-License-Identifier: GPL-2.0-only
#
# An image around the bundle. BASE is any x86-64 image with Python 3.10 or later:
#
#   make bundle
#   podman build --build-arg BASE=IMAGE -t vhfi -f Containerfile build
#   podman run --rm vhfi vhfi run -- vhfi perftest -- ib_read_bw

ARG BASE=python:3-slim
FROM $BASE AS unpacked
ADD vhfi-*-x86_64.tar.xz /unpacked/
RUN ["python3", "-c", "import glob, os; os.rename(*glob.glob('/unpacked/*'), '/vhfi')"]

FROM $BASE
COPY --from=unpacked /vhfi /opt/vhfi
ENV PATH=/opt/vhfi/bin:$PATH
CMD ["vhfi", "--help"]
