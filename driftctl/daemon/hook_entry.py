"""Answering an agent's hook, and seeing to it that the next one finds a daemon."""

from driftctl.daemon import protocol


def answer_hook(arguments: list[str], payload: bytes) -> bytes:
    from driftctl.agents.hook import respond
    from driftctl.notify.trigger import notify_after

    words = list(arguments)
    words.remove("agent-event")
    answer = respond(words, payload, notify_after)
    if (place := answer.location) and protocol.is_allowed():
        from driftctl.daemon.pidfile import launch

        try:
            launch(str(place.root), str(place.store), is_named=place.store_named)
        except OSError:
            return answer.output
    return answer.output
