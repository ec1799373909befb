"""Answering an agent's hook, and starting a daemon for the next one."""

from collections.abc import Callable

from driftctl.agents.hook import Answer, respond
from driftctl.daemon.launch import launch
from driftctl.notify.trigger import postponed_senders
from driftctl.storage.error_log import log_error


def answer_hook(arguments: list[str], payload: bytes, write_reply: Callable[[bytes], None]) -> Answer:
    """Write the reply before any process is started, so that a failure to start one cannot lose it."""
    with postponed_senders():
        answer = respond(arguments, payload)
        write_reply(answer.output)
    if answer.location:
        try:
            launch(answer.location)
        except Exception as error:
            log_error(answer.location.root, error)
    return answer
