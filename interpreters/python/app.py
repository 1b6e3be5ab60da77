"""The `python` plugin: its one tool, which runs a script."""

import importlib
import json

import databases
import event_loop
import open_files
import script
import wheels
from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import tools

# What is imported here costs a script nothing. Any other module is unpacked by each call that imports it.
_READY = """base64 bisect calendar collections copy csv dataclasses datetime decimal difflib email.message email.parser
encodings.cp1252 encodings.latin_1 encodings.utf_16 encodings.utf_8_sig encodings.cp437 fnmatch fractions functools glob
gzip hashlib heapq html.parser itertools logging math openpyxl operator pathlib pprint random re shutil statistics string
_strptime struct tempfile textwrap tomllib typing unicodedata urllib.parse uuid xml.etree.ElementTree zipfile zoneinfo"""
_DESCRIPTION = """Runs Python 3.14 in a fresh sandbox, and gives what it printed and the value of its last expression. \
It has the standard library and openpyxl, but no numpy, pandas, pip, network or subprocess. Nothing is kept between calls \
but files, which are saved only if the script succeeds."""

for _name in _READY.split():
    importlib.import_module(_name)
databases.install()
event_loop.install()
open_files.install()
wheels.install()
script.warm_up()


class Tools(exports.Tools):
    def describe(self) -> tools.Manifest:
        code = {"type": "string", "description": "The script."}
        schema = {"type": "object", "properties": {"code": code}, "required": ["code"], "additionalProperties": False}
        files: list[tools.Capability] = [
            tools.Capability_Read(tools.Scope_Granted()),
            tools.Capability_Write(tools.Scope_Granted()),
        ]
        run = tools.Tool("run", _DESCRIPTION, json.dumps(schema), None, files)
        return tools.Manifest("Runs a model's own Python.", [run])

    def call(self, name: str, arguments: str) -> tools.Output:
        try:
            return tools.Output_Json(script.run(json.loads(arguments)["code"]))
        except script.Failed as failure:
            raise Err(str(failure)) from None
