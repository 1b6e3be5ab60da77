"""Runs a command on a pseudo-terminal, types an answer once a prompt shows, and prints the screen."""

import contextlib
import os
import pty
import sys
import termios

prompt, answer, *command = sys.argv[1:]
child, terminal = pty.fork()
if child == 0:
    termios.tcsetwinsize(0, (40, 120))
    os.execv(command[0], command)

screen = b""
# Linux reports the end of a terminal as an error.
with contextlib.suppress(OSError):
    while chunk := os.read(terminal, 65536):
        screen += chunk
        if prompt and prompt.encode() in screen:
            os.write(terminal, answer.encode())
            prompt = ""
sys.stdout.buffer.write(screen)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
