"""Streaming a reply to the client. The part that it could act on is held back until the snapshot is taken."""

import re
from collections.abc import AsyncIterator

from aiohttp import ClientError, ClientResponse, StreamReader, web

from driftctl.proxy.error_responses import LOOP_STOPPED
from driftctl.proxy.headers import content_encoding, end_to_end_headers
from driftctl.proxy.worker_client import ExchangeCopy
from driftctl.transcripts.llm_api.protocols import error_event

# Clients start a tool as soon as its call is complete, without waiting for the end of the stream.
_COMPLETION = re.compile(rb'content_block_stop|message_stop|\.done\b|response\.completed|"finish_reason": ?"|\[DONE]')
_OVERLAP = 24
_EVENT_ENDS = (b"\n\n", b"\r\n\r\n")


class _ForwardedResponse(web.StreamResponse):
    def __init__(self, reply: ClientResponse) -> None:
        super().__init__(status=reply.status, reason=reply.reason, headers=end_to_end_headers(reply.headers))
        self.absent_headers = [it for it in ("Content-Type", "Date", "Server") if it not in reply.headers]


async def drop_added_headers(_: web.Request, response: web.StreamResponse) -> None:
    for name in response.absent_headers if isinstance(response, _ForwardedResponse) else ():
        response.headers.popall(name, None)


async def relay_reply(request: web.Request, reply: ClientResponse, copy: ExchangeCopy | None) -> web.StreamResponse:
    """Forward a reply as it arrives. Raise aiohttp's errors if the upstream disconnects."""
    response, encoding = _ForwardedResponse(reply), content_encoding(reply.headers)
    is_stream = _is_stream(reply)
    if copy := copy if reply.status == 200 else None:
        copy.begin_reply(encoding, is_stream=is_stream)
    await response.prepare(request)
    tail, unsent = b"", reply.content_length or 0
    async for content in _chunks(reply.content):
        unsent -= len(content)
        if copy:
            copy.add_chunk(content)
        if copy and not copy.recorded.is_set():
            safe = _safe_prefix_length(tail, content, encoding, is_stream=is_stream, is_last=not unsent)
            if safe < len(content):
                await response.write(content[:safe])
                await copy.wait_for_snapshot()
                tail, content = tail + content[:safe], content[safe:]
        await response.write(content)
        tail = (tail + content[-_OVERLAP:])[-_OVERLAP:]
        if copy and copy.stop_reason and not reply.content.at_eof():
            if encoding or response.content_length is not None:
                return abort_response(request)
            if tail.endswith(_EVENT_ENDS):
                await response.write(error_event(copy.protocol, LOOP_STOPPED, copy.stop_reason))
                break
    if copy:
        await copy.wait_for_snapshot()
    return response


async def read_reply(reply: ClientResponse, copy: ExchangeCopy) -> bytes:
    """Read a reply to its end, or until the worker stops it, and send the client nothing."""
    copy.begin_reply(content_encoding(reply.headers), is_stream=_is_stream(reply))
    parts = []
    async for content in reply.content.iter_any():
        parts.append(content)
        copy.add_chunk(content)
        if copy.stop_reason:
            break
    return b"".join(parts)


async def send_reply(request: web.Request, reply: ClientResponse, content: bytes) -> web.StreamResponse:
    response = _ForwardedResponse(reply)
    await response.prepare(request)
    await response.write(content)
    return response


def _is_stream(reply: ClientResponse) -> bool:
    """ChatGPT's service streams with no Content-Type."""
    return reply.headers.get("Content-Type", "text/event-stream").lower().startswith("text/event-stream")


def abort_response(request: web.Request) -> web.StreamResponse:
    """Send what has been written, and close the connection with the reply unfinished."""
    if request.transport:
        request.transport.close()
    return web.Response()


async def _chunks(body: StreamReader) -> AsyncIterator[bytes]:
    """Yield the whole body. aiohttp alone would raise on a broken connection before yielding its last bytes."""
    try:
        async for content in body.iter_any():
            yield content
    except ClientError:
        body.set_exception(None)  # type: ignore[arg-type]
        yield body.read_nowait()
        raise


def _safe_prefix_length(tail: bytes, content: bytes, encoding: str, *, is_stream: bool, is_last: bool) -> int:
    """Return how many leading bytes give the client nothing to act on."""
    if not is_stream:
        return len(content) - is_last
    if encoding:
        return 0
    match = _COMPLETION.search(tail + content)
    return max(match.start() - len(tail), 0) if match else len(content)
