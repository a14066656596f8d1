# SPDX-License-Identifier: GPL-2.0
"""Reading the diagrams that the command draws."""

from xml.etree import ElementTree

SVG = "{http://www.w3.org/2000/svg}"


def labels(diagram):
    return [text.text for text in ElementTree.parse(diagram).iter(f"{SVG}text")]
