"""Passing a reply on as it arrives, except that the client cannot act on it before the snapshot is taken."""

import re
from collections.abc import AsyncIterator

import aiohttp
from aiohttp import web

from driftctl.proxy.error_responses import LOOP_STOPPED
from driftctl.proxy.headers import coding_of, end_to_end
from driftctl.proxy.worker_client import Tap
from driftctl.transcripts.llm_api.protocols import error_event

# Clients start a tool as soon as its call is whole, without waiting for the end of the stream.
_COMPLETION = re.compile(rb'content_block_stop|message_stop|\.done\b|response\.completed|"finish_reason": ?"|\[DONE]')
_OVERLAP = 24
_EVENT_ENDS = (b"\n\n", b"\r\n\r\n")


class Relayed(web.StreamResponse):
    def __init__(self, reply: aiohttp.ClientResponse) -> None:
        super().__init__(status=reply.status, reason=reply.reason, headers=end_to_end(reply.headers))
        self.absent = [it for it in ("Content-Type", "Date", "Server") if it not in reply.headers]


async def drop_added_headers(_: web.Request, response: web.StreamResponse) -> None:
    for name in response.absent if isinstance(response, Relayed) else ():
        response.headers.popall(name, None)


async def pass_on(request: web.Request, reply: aiohttp.ClientResponse, tap: Tap | None) -> web.StreamResponse:
    """Raises aiohttp's errors if the upstream breaks off."""
    response, coding = Relayed(reply), coding_of(reply.headers)
    # ChatGPT's service streams with no Content-Type.
    is_stream = reply.headers.get("Content-Type", "text/event-stream").lower().startswith("text/event-stream")
    if tap := tap if reply.status == 200 else None:
        tap.begin_reply(coding, is_stream=is_stream)
    await response.prepare(request)
    before, unsent = b"", reply.content_length or 0
    async for content in _arriving(reply.content):
        unsent -= len(content)
        if tap:
            tap.copy(content)
        if tap and not tap.recorded.is_set():
            free = _free_part(before, content, coding, is_stream=is_stream, is_last=not unsent)
            if free < len(content):
                await response.write(content[:free])
                await tap.snapshot()
                before, content = before + content[:free], content[free:]
        await response.write(content)
        before = (before + content[-_OVERLAP:])[-_OVERLAP:]
        if tap and tap.stop and not reply.content.at_eof():
            if coding or response.content_length is not None:
                return hang_up(request)
            if before.endswith(_EVENT_ENDS):
                await response.write(error_event(tap.protocol, LOOP_STOPPED, tap.stop))
                break
    if tap:
        await tap.snapshot()
    return response


def hang_up(request: web.Request) -> web.StreamResponse:
    """What was written is sent, and then the connection closes with the reply unfinished."""
    if request.transport:
        request.transport.close()
    return web.Response()


async def _arriving(body: aiohttp.StreamReader) -> AsyncIterator[bytes]:
    """aiohttp reports a broken connection ahead of the bytes that came before the break."""
    try:
        async for content in body.iter_any():
            yield content
    except aiohttp.ClientError:
        body.set_exception(None)  # type: ignore[arg-type]
        yield body.read_nowait()
        raise


def _free_part(before: bytes, content: bytes, coding: str, *, is_stream: bool, is_last: bool) -> int:
    """How many bytes give the client nothing to act on."""
    if not is_stream:
        return len(content) - is_last
    if coding:
        return 0
    found = _COMPLETION.search(before + content)
    return max(found.start() - len(before), 0) if found else len(content)
