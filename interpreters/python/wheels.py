"""Imports from the wheels that lie in a directory on `sys.path`."""

import os
import sys
import zipimport
from importlib.machinery import ModuleSpec

from cofferdam_runtime import archive


class _WheelFinder:
    """Comes last, and so is asked only for a module that nothing else provides."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        directories = [
            entry for entry in sys.path if path is None and not archive.locate(entry) and os.path.isdir(entry)
        ]
        for directory in directories:
            for wheel in sorted(file for file in os.listdir(directory) if file.endswith("-none-any.whl")):
                if spec := zipimport.zipimporter(os.path.join(directory, wheel)).find_spec(name):
                    return spec
        return None


def install() -> None:
    sys.meta_path.append(_WheelFinder)
