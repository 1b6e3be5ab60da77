// The descriptors of `wasi:filesystem`, as far as the `fs` of JavaScript plugins uses them.

import { files } from "native";

function openAt(_, path, how, flags) {
  if (how.directory) {
    const entries = JSON.parse(files.list(path)).values();
    return { readDirectory: () => ({ readDirectoryEntry: () => entries.next().value }) };
  }
  if (flags.read) {
    const contents = files.read(path);
    return { read: (_, offset) => [contents.subarray(Number(offset))] };
  }
  files.create(path, Boolean(how.truncate), Boolean(how.exclusive));
  // `fs` only ever writes at the end of a file.
  const write = (bytes) => (files.append(path, bytes), bytes.length);
  return { write, stat: () => ({ size: 0 }) };
}

const root = {
  openAt,
  statAt: ({ symlinkFollow }, path) => JSON.parse(files.status(path, symlinkFollow)),
  createDirectoryAt: files.makeDirectory,
  removeDirectoryAt: files.removeDirectory,
  unlinkFileAt: files.remove,
  renameAt: (from, _, to) => files.rename(from, to),
};

export const getDirectories = () => [[root]];
