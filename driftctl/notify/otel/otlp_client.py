"""Spans and counters, sent by the OpenTelemetry SDK. It reads headers, certificates and compression for itself."""

from collections.abc import Callable, Sequence
from itertools import groupby

from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.metrics import export as metrics
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExportResult
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.sdk.version import __version__ as sdk_version
from opentelemetry.trace import SpanContext, Status, StatusCode, TraceFlags

from driftctl import __version__
from driftctl.notify.http_errors import cause_in, listening
from driftctl.notify.otel.endpoint import Route
from driftctl.notify.otel.metrics import COST, MEANINGS, Point
from driftctl.notify.otel.spans import Span

_SCOPE = InstrumentationScope("driftctl", __version__)


def send_spans(route: Route, identity: str, spans: Sequence[Span]) -> str | None:
    """None if they arrived, and else why not."""

    def send() -> bool:
        exporter, resource = OTLPSpanExporter(route.url, timeout=route.timeout), _resource(identity)
        try:
            return exporter.export([_readable(it, resource) for it in spans]) is SpanExportResult.SUCCESS
        finally:
            exporter.shutdown()  # type: ignore[no-untyped-call]

    return _failure_of(send)


def send_points(
    route: Route, identity: str, points: Sequence[Point], start: float, end: float, *, as_deltas: bool
) -> str | None:
    kinds = metrics.AggregationTemporality

    def metric(name: str, own: Sequence[Point]) -> metrics.Metric:
        number, times = float if name == COST else int, (_nanoseconds(start), _nanoseconds(end))
        values = [metrics.NumberDataPoint(it.attributes, *times, number(it.value)) for it in own]
        unit, meaning = MEANINGS[name]
        data = metrics.Sum(values, kinds.DELTA if as_deltas else kinds.CUMULATIVE, is_monotonic=True)
        return metrics.Metric(name, meaning, unit, data)

    def send() -> bool:
        by_name = groupby(sorted(points, key=lambda it: it.name), lambda it: it.name)
        scope = metrics.ScopeMetrics(_SCOPE, [metric(name, list(own)) for name, own in by_name], "")
        data = metrics.MetricsData([metrics.ResourceMetrics(_resource(identity), [scope], "")])
        exporter = OTLPMetricExporter(route.url, timeout=route.timeout)
        try:
            return exporter.export(data) is metrics.MetricExportResult.SUCCESS
        finally:
            exporter.shutdown()

    return _failure_of(send)


def _failure_of(send: Callable[[], bool]) -> str | None:
    with listening() as listener:
        try:
            return None if send() else listener.cause
        except Exception as error:
            return cause_in(repr(error)) or f"the SDK failed with {type(error).__name__}"


def _resource(identity: str) -> Resource:
    """Not by `Resource.create`, whose detectors can give away the command line, and with it the project's path."""
    own = {
        "service.name": "driftctl",
        "service.version": __version__,
        "service.instance.id": identity,
        "telemetry.sdk.name": "opentelemetry",
        "telemetry.sdk.language": "python",
        "telemetry.sdk.version": sdk_version,
    }
    return Resource(own).merge(OTELResourceDetector().detect())


def _readable(span: Span, resource: Resource) -> ReadableSpan:
    def context(span_id: int) -> SpanContext:
        return SpanContext(span.trace_id, span_id, is_remote=False, trace_flags=TraceFlags(TraceFlags.SAMPLED))

    return ReadableSpan(
        span.name,
        context(span.span_id),
        context(span.parent_id) if span.parent_id else None,
        resource,
        span.attributes,
        status=Status(StatusCode.ERROR if span.failed else StatusCode.UNSET),
        start_time=_nanoseconds(span.start),
        end_time=_nanoseconds(max(span.start, span.end)),
        instrumentation_scope=_SCOPE,
    )


def _nanoseconds(seconds: float) -> int:
    return max(0, round(seconds * 1e6)) * 1000
