# SPDX-License-Identifier: GPL-2.0-only
"""The build backend for pip (PEP 517).

vhfilab finds the build scripts and the sources beside itself, so the wheel keeps the checkout's
layout below vhfi/, and a .pth file leads Python there. Nothing is compiled until the first boot.
"""

import base64
import hashlib
import tarfile
import zipfile
from pathlib import Path

_TOP = Path(__file__).resolve().parents[2]
_VERSION = (_TOP / "VERSION").read_text().strip()
_NAME = f"vhfi-{_VERSION}"
_CONTENTS = ("VERSION LICENSE README.md Kbuild pyproject.toml docs drivers examples include "
             "provider qemu-model tools trace").split()
_METADATA = f"""Metadata-Version: 2.1
Name: vhfi
Version: {_VERSION}
Summary: An RDMA lab that needs no hardware
License: GPL-2.0-only
Requires-Python: >=3.10
"""


def _sources() -> list[Path]:
    return sorted(path.relative_to(_TOP) for name in _CONTENTS
                  for path in [_TOP / name, *(_TOP / name).rglob("*")]
                  if path.is_file() and "__pycache__" not in path.parts)


def build_wheel(wheel_directory: str, config_settings: object = None,
                metadata_directory: object = None) -> str:
    name, info = f"{_NAME}-py3-none-any.whl", f"{_NAME}.dist-info"
    with zipfile.ZipFile(Path(wheel_directory, name), "w", zipfile.ZIP_DEFLATED,
                         strict_timestamps=False) as wheel:
        for path in _sources():
            wheel.write(_TOP / path, f"vhfi/{path}")
        wheel.writestr("vhfi.pth", "vhfi/tools\n")
        wheel.writestr(f"{info}/METADATA", _METADATA)
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nGenerator: vhfi\n"
                       "Root-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/entry_points.txt",
                       "[console_scripts]\nvhfi = vhfilab.cli.main:main\n")
        lines = []
        for member in wheel.infolist():
            digest = base64.urlsafe_b64encode(hashlib.sha256(wheel.read(member)).digest())
            lines.append(f"{member.filename},sha256={digest.decode().rstrip('=')},"
                         f"{member.file_size}\n")
        wheel.writestr(f"{info}/RECORD", "".join(lines) + f"{info}/RECORD,,\n")
    return name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    name = f"{_NAME}.tar.gz"
    about = Path(sdist_directory, "PKG-INFO")
    about.write_text(_METADATA)
    with tarfile.open(Path(sdist_directory, name), "w:gz") as archive:
        archive.add(about, f"{_NAME}/PKG-INFO")
        for path in _sources():
            archive.add(_TOP / path, f"{_NAME}/{path}")
    about.unlink()
    return name
