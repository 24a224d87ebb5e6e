"""Workbook metadata that openpyxl's public API does not provide, read from the xlsx archive."""

import posixpath
import re
from zipfile import ZipFile
lazy from xml.etree import ElementTree

lazy from openpyxl.utils import column_index_from_string

_DEFAULT_WORKBOOK_PATH = "xl/workbook.xml"
# A search is much faster than parsing a worksheet again.
_MERGED_RANGE = re.compile(
    rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})["']"""
)


class XlsxPackage:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        content_types = ElementTree.fromstring(archive.read("[Content_Types].xml"))
        self._workbook_path = next(
            (
                element.attrib["PartName"].lstrip("/")
                for element in content_types.iterfind("{*}Override")
                if element.get("ContentType", "").endswith(".main+xml")
            ),
            _DEFAULT_WORKBOOK_PATH,
        )
        self._serialize_workbook = ElementTree.fromstring(archive.read(self._workbook_path))

    @property
    def is_calculation_deferred(self) -> bool:
        """Whether cached formula results may be placeholders.

        openpyxl reports `fullCalcOnLoad` as true when the attribute is absent.
        """
        return any(
            element.get("fullCalcOnLoad") in ("1", "true") or element.get("calcMode") == "manual"
            for element in self._serialize_workbook.iterfind("{*}calcPr")
        )

    def read_merged_ranges(self, title: str) -> list[tuple[int, int, int]]:
        """Return the first column index and the first and last row numbers of each merged range.

        openpyxl omits them in read-only mode.
        """
        sheet = next(
            sheet for sheet in self._serialize_workbook.iterfind("{*}sheets/*") if sheet.get("name") == title
        )
        relationship_id = next(value for key, value in sheet.items() if key.endswith("}id"))
        xml = self._archive.read(self._read_relationships(self._workbook_path)[relationship_id])
        return [
            (column_index_from_string(letters.decode()) - 1, int(first_row), int(last_row))
            for letters, first_row, last_row in _MERGED_RANGE.findall(xml)
        ]

    def _read_relationships(self, part_path: str) -> dict[str, str]:
        """Map the relationship IDs of a part to paths in the archive."""
        directory, name = posixpath.split(part_path)
        path = posixpath.join(directory, "_rels", f"{name}.rels")
        return {
            element.get("Id", ""): posixpath.normpath(
                posixpath.join(directory, element.get("Target", ""))
            ).lstrip("/")
            for element in ElementTree.fromstring(self._archive.read(path))
        }
