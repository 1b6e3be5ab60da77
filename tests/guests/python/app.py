"""A stock componentize-py component."""

import heapq  # noqa: F401 - Counter imports it late, and only what is imported here is bundled.
import os
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import wit_world


class WitWorld(wit_world.WitWorld):
    def top_words(self, text, count):
        return Counter(text.split()).most_common(count)

    def fail(self, message):
        raise ValueError(message)

    def shuffle(self, root):
        """Uses much of `os` and `shutil`, and returns the tree as it then sees it."""
        os.makedirs(f"{root}/a/b", exist_ok=True)
        Path(f"{root}/a/b/new.txt").write_text("new")
        shutil.copyfile(f"{root}/old.txt", f"{root}/a/copy.txt")
        with open(f"{root}/old.txt", "r+") as file:
            file.seek(1)
            file.write("X")
            file.truncate(2)
            file.flush()
            os.fsync(file.fileno())
        with tempfile.NamedTemporaryFile("w", dir=root, delete=False) as file:
            file.write("swapped")
        os.replace(file.name, f"{root}/script.sh")
        os.rename(f"{root}/a/b", f"{root}/b")
        os.utime(f"{root}/b/new.txt", (1_000_000_000, 1_000_000_000))
        shutil.move(f"{root}/tree", f"{root}/moved")
        shutil.rmtree(f"{root}/junk")
        return sorted(os.path.join(path, name) for path, _, names in os.walk(root) for name in names)
