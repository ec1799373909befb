"""Sending spans and counters with the OpenTelemetry SDK, which reads its own variables for headers, TLS and gzip."""

from collections.abc import Callable, Sequence
from typing import Any

import requests
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.metrics import export as metrics
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.sdk.version import __version__ as sdk_version
from opentelemetry.trace import SpanContext, Status, StatusCode, TraceFlags

from driftctl import __version__
from driftctl.notify.http_errors import capture_cause, cause_in
from driftctl.notify.otel.endpoint import Route
from driftctl.notify.otel.metrics import COST, UNITS_AND_DESCRIPTIONS, Point
from driftctl.notify.otel.responses import Receipt, read_response
from driftctl.notify.otel.spans import Span

_SCOPE = InstrumentationScope("driftctl", __version__)


def send_spans(route: Route, identity: str, spans: Sequence[Span]) -> Receipt:
    """Send spans, in halves if they are too large for the receiver."""
    receipt = _send(OTLPSpanExporter, route, identity, len(spans), lambda it: [_sdk_span(span, it) for span in spans])
    if not receipt.is_too_large or len(spans) == 1:
        return receipt
    half = len(spans) // 2
    if (first := send_spans(route, identity, spans[:half])).failure:
        return Receipt(failure=first.failure, retry_after=first.retry_after)
    if (second := send_spans(route, identity, spans[half:])).failure:
        return Receipt(failure=second.failure, retry_after=second.retry_after)
    return Receipt(first.accepted + second.accepted, first.dropped + second.dropped, first.message or second.message)


def send_points(
    route: Route, identity: str, points: Sequence[Point], start: float, end: float, *, as_deltas: bool
) -> Receipt:
    temporality = metrics.AggregationTemporality.DELTA if as_deltas else metrics.AggregationTemporality.CUMULATIVE

    def metric(name: str) -> metrics.Metric:
        number, times = float if name == COST else int, (_nanoseconds(start), _nanoseconds(end))
        values = [metrics.NumberDataPoint(it.attributes, *times, number(it.value)) for it in points if it.name == name]
        unit, description = UNITS_AND_DESCRIPTIONS[name]
        return metrics.Metric(name, description, unit, metrics.Sum(values, temporality, is_monotonic=True))

    def build(resource: Resource) -> metrics.MetricsData:
        scope = metrics.ScopeMetrics(_SCOPE, [metric(name) for name in sorted({it.name for it in points})], "")
        return metrics.MetricsData([metrics.ResourceMetrics(resource, [scope], "")])

    return _send(OTLPMetricExporter, route, identity, len(points), build)


def _send(
    exporter_type: type[Any], route: Route, identity: str, count: int, build: Callable[[Resource], object]
) -> Receipt:
    """The SDK retries within the timeout. It does not report the response, so that is taken from its session."""
    handler, session = capture_cause(), requests.Session()
    responses: list[requests.Response] = []
    session.hooks["response"].append(lambda response, **_: responses.append(response))
    try:
        exporter = exporter_type(route.url, timeout=route.timeout, session=session)
        try:
            exporter.export(build(_resource(identity)))
            return read_response(responses[-1], count) if responses else Receipt(failure=handler.cause)
        finally:
            exporter.shutdown()
    except Exception as error:
        return Receipt(failure=cause_in(repr(error)) or f"the SDK failed with {type(error).__name__}")


def _resource(identity: str) -> Resource:
    """Build the resource without `Resource.create`, whose detectors can leak the command line and project path."""
    attributes = {
        "service.name": "driftctl",
        "service.version": __version__,
        "service.instance.id": identity,
        "telemetry.sdk.name": "opentelemetry",
        "telemetry.sdk.language": "python",
        "telemetry.sdk.version": sdk_version,
    }
    return Resource(attributes).merge(OTELResourceDetector().detect())


def _sdk_span(span: Span, resource: Resource) -> ReadableSpan:
    def context(span_id: int) -> SpanContext:
        return SpanContext(span.trace_id, span_id, is_remote=False, trace_flags=TraceFlags(TraceFlags.SAMPLED))

    return ReadableSpan(
        span.name,
        context(span.span_id),
        context(span.parent_id) if span.parent_id else None,
        resource,
        {name: value for name, value in span.attributes.items() if value is not None},
        status=Status(StatusCode.ERROR if span.failed else StatusCode.UNSET),
        start_time=_nanoseconds(span.start),
        end_time=_nanoseconds(max(span.start, span.end)),
        instrumentation_scope=_SCOPE,
    )


def _nanoseconds(seconds: float) -> int:
    return max(0, round(seconds * 1e6)) * 1000
