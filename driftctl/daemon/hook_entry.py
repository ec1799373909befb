"""Answering an agent's hook, and starting a daemon for the next one."""

from contextlib import suppress

from driftctl.agents.hook import respond
from driftctl.daemon.launch import launch


def answer_hook(arguments: list[str], payload: bytes) -> bytes:
    answer = respond(arguments, payload)
    if answer.location:
        with suppress(OSError):
            launch(answer.location)
    return answer.output
