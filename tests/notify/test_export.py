"""Export, decoded with the official OTLP definitions."""

import gzip
import sys
import time
from collections import Counter
from contextlib import closing

import pytest
from google.rpc.status_pb2 import Status as RpcStatus
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.proto.metrics.v1.metrics_pb2 import AGGREGATION_TEMPORALITY_DELTA
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from driftctl.notify.otel import otlp_client  # noqa: F401 (Loaded once, for the forked processes.)
from driftctl.storage.database import Database
from driftctl.storage.journal import cleanup
from tests.hooked import start_agent
from tests.samples import PARSE_RATE
from tests.sandbox import wait_until

OTLP = "OTEL_EXPORTER_OTLP_"


@pytest.fixture(autouse=True)
def endpoint(project, receiver):
    project.env |= {f"{OTLP}ENDPOINT": receiver.url, f"{OTLP}TIMEOUT": "20000"}


def decoded(kind, request):
    is_compressed = request.headers.get("content-encoding") == "gzip"
    return kind.FromString(gzip.decompress(request.body) if is_compressed else request.body)


def spans_in(request):
    return list(decoded(ExportTraceServiceRequest, request).resource_spans[0].scope_spans[0].spans)


def spans(receiver):
    return [span for it in receiver.accepted("/v1/traces") for span in spans_in(it)]


def attributes(owner):
    return {it.key: getattr(it.value, it.value.WhichOneof("value")) for it in owner.attributes}


def metrics(receiver):
    latest = decoded(ExportMetricsServiceRequest, receiver.accepted("/v1/metrics")[-1])
    return latest.resource_metrics[0].scope_metrics[0].metrics


def totals(receiver):
    return {it.name: sum(point.as_int + point.as_double for point in it.sum.data_points) for it in metrics(receiver)}


def record_run(project):
    agent = start_agent(project, {"rates.py": PARSE_RATE})
    agent.run("cat total.py", "TOTAL = 0")
    agent.run("pytest -q", "1 failed in 0.1s", 1)
    agent.stop()
    return agent


def test_a_run_is_a_trace_and_each_call_a_span_in_it(project, receiver):
    began = time.time_ns()
    agent = start_agent(project)
    call, _ = agent.begin("./build")
    midway = time.time_ns()
    agent.end(call)
    agent.run("pytest -q", "1 failed in 0.1s", 1)
    assert project.json("export")["sent"]["spans"] == 2
    agent.stop()
    agent.prompt("Next").run("ls")
    agent.stop()
    project.ctl("run", "--", "false", status=1)
    ended = time.time_ns()
    assert project.json("export")["sent"]["spans"] == 4
    assert project.text("export") == "Nothing new to export.\n"
    build, check, listing, alone, first, second = spans(receiver)
    assert (build.name, first.name) == ("execute_tool Bash", "invoke_agent claude-code")
    for child, parent in ((build, first), (check, first), (listing, second)):
        assert (child.trace_id, child.parent_span_id) == (parent.trace_id, parent.span_id)
        assert began < parent.start_time_unix_nano < child.start_time_unix_nano
        assert child.end_time_unix_nano <= parent.end_time_unix_nano < ended
    assert build.start_time_unix_nano < midway < build.end_time_unix_nano
    assert len({it.trace_id for it in (first, second, alone)}) == 3
    assert [it for it in spans(receiver) if it.status.code == Status.STATUS_CODE_ERROR] == [check, alone]
    assert attributes(check).items() >= {"process.exit.code": 1, "driftctl.check": "fail"}.items()
    assert attributes(first).items() >= {"gen_ai.conversation.id": "one", "driftctl.run.calls": 2}.items()


def test_a_run_span_has_its_ending_findings_and_first_prompt(project, receiver):
    project.ctl("config", "set", "export.content", "true")
    agent = start_agent(project)
    agent.stop()
    agent.prompt("Build it")
    for _ in range(3):
        agent.run("make", "no rule", 2)
    agent.stop()
    project.ctl("export")
    run = spans(receiver)[-1]
    found = attributes(run)
    assert (found["driftctl.run.prompt"], found["driftctl.run.ending"]) == ("Build it", "finished")
    assert "loop" in [kind.string_value for kind in found["driftctl.run.findings"].values]


def test_counters_count_each_thing_once_and_never_fall(project, receiver):
    agent = start_agent(project, {"a.py": PARSE_RATE})
    project.ctl("guard", "mode", "enforce")
    project.step({"b.py": PARSE_RATE}, "--cost", "0.25", "--tokens", "1000")
    for _ in range(7):
        agent.run("make", "no rule", 2)
    project.ctl("export")
    expected = {"calls": 3, "tokens": 1000, "cost": 0.25, "findings": len(project.findings()), "stops": 1}
    assert totals(receiver) == {f"driftctl.{name}": value for name, value in expected.items()}
    assert {"loop", "code-repeated"} <= {it["kind"] for it in project.findings()}
    with closing(Database(project.store / "journal.db", durable=False)) as db:
        cleanup.prune(db, [1, 2], {1, 2}, 0)
    (project.store / "index.db").unlink()
    agent.prompt("Next").run("ls")
    project.ctl("export")
    assert totals(receiver) == {f"driftctl.{name}": value for name, value in (expected | {"calls": 4}).items()}
    agent.run("pwd")
    project.ctl("export", env={f"{OTLP}METRICS_TEMPORALITY_PREFERENCE": "delta"})
    assert totals(receiver) == {"driftctl.calls": 1}
    assert metrics(receiver)[0].sum.aggregation_temporality == AGGREGATION_TEMPORALITY_DELTA


@pytest.mark.parametrize("is_asked", [False, True])
def test_commands_and_prompts_go_only_when_asked_for_and_the_projects_path_never(project, receiver, is_asked):
    project.ctl("config", "set", "export.content", str(is_asked))
    agent = start_agent(project, task=str(project.root / "chat"))
    agent.run("./deploy total.py --token=abc123def456", "deployed")
    agent.stop()
    project.ctl("export", env={"OTEL_EXPERIMENTAL_RESOURCE_DETECTORS": "process,host"})
    everything = b"".join(it.body for it in receiver.requests)
    assert [it in everything for it in (b"./deploy", b"total.py", b"deployed", b"checkout")] == [is_asked] * 4
    assert not any(it in everything for it in (b"abc123", bytes(project.base), b"project"))


def test_a_failed_export_is_retried_with_the_same_ids(project, receiver, stored_bytes):
    record_run(project)
    project.env[f"{OTLP}HEADERS"] = "x-team=hushhush"
    receiver.status_for = lambda path: 401 if "traces" in path else 200
    error = project.error("export")
    assert "status 401" in error and "1 run, 2 calls" in error
    waiting = project.json("export", "--pending")
    assert (waiting["spans"], waiting["counters"], len(receiver.requests)) == (3, 0, 2)
    receiver.status_for = lambda path: 200
    assert project.json("export")["sent"] == {"spans": 3, "counters": 0}
    assert spans_in(receiver.requests[0]) == spans(receiver)[:2]
    assert project.text("export", "--pending") == "Nothing is waiting.\n"
    assert b"hushhush" not in stored_bytes() + error.encode()


def test_a_partial_success_is_reported_and_not_sent_again(project, receiver, stored_bytes):
    agent = record_run(project)
    project.env |= {f"{OTLP}HEADERS": "x-team=hushhush", "OTEL_METRICS_EXPORTER": "none"}
    partial = {"rejected_spans": 1, "error_message": "too old for hushhush\x1b[2J"}
    receiver.body = ExportTraceServiceResponse(partial_success=partial).SerializeToString()
    error = project.error("export")
    assert "Dropped 2 spans" in error and "too old for" in error and "\x1b" not in error
    assert b"hushhush" not in stored_bytes() + error.encode()
    assert project.json("export")["sent"]["spans"] == 0

    agent.prompt("Next").run("ls")
    receiver.body = ExportTraceServiceResponse(partial_success={"error_message": "use v2"}).SerializeToString()
    sent = project.json("export")
    assert sent["sent"]["spans"] == 1 and "use v2" in sent["warnings"][0]


def test_bad_data_is_dropped_and_does_not_block_the_rest(project, receiver):
    record_run(project)
    receiver.status_for = lambda path: 200 if receiver.requests else 400
    receiver.body = RpcStatus(message="bad name").SerializeToString()
    sent = project.json("export", status=3)
    assert (sent["dropped"]["spans"], sent["sent"]["spans"]) == (2, 1) and '400 ("bad name")' in sent["error"]
    assert project.json("export", "--pending")["spans"] == 0
    project.ctl("config", "set", "export.auto", "true")
    project.ctl("export")
    assert "Dropped 2 spans" in "".join(project.json("status")["degraded"])


def test_a_wrong_setting_loses_nothing_and_a_failing_server_one_batch(project, receiver):
    record_run(project)
    receiver.body = b"Client sent an HTTP request to an HTTPS server."
    for status, waiting in ((308, 3), (400, 3), (403, 3), (404, 3), (415, 3), (500, 1)):
        receiver.status_for = lambda path, status=status: status
        project.error("export")
        assert project.json("export", "--pending")["spans"] == waiting


def test_a_batch_that_is_too_large_is_sent_in_halves(project, receiver):
    record_run(project)
    receiver.status_for = lambda path: 200 if receiver.requests else 413
    assert project.json("export")["sent"]["spans"] == 3
    assert [len(spans_in(it)) for it in receiver.accepted("/v1/traces")] == [1, 1, 1]


def test_nothing_is_sent_before_retry_after_has_passed(project, receiver):
    record_run(project)
    receiver.status_for, receiver.headers = lambda path: 429, {"Retry-After": "120"}
    assert "a pause of 120 s" in project.error("export")
    receiver.status_for = lambda path: 200
    assert "are left" in project.error("export") and len(receiver.requests) == 1
    later = time.time() + 121
    assert project.json("export", prepare=lambda: setattr(time, "time", lambda: later))["sent"]["spans"] == 3


def test_the_backlog_is_bounded_and_says_so(project, receiver):
    record_run(project)
    project.ctl("config", "set", "export.backlog", "1")
    assert project.json("export")["passed_over"] == 1
    assert Counter(it.name for it in spans(receiver)) == {"execute_tool Bash": 1, "invoke_agent claude-code": 1}
    assert totals(receiver)["driftctl.calls"] == 2
    assert project.json("export", "--pending")["passed_over"] == 0


def test_a_run_whose_client_vanished_is_sent_once_it_is_idle(project, receiver):
    start_agent(project).run("ls")
    assert project.json("export", "--pending")["runs"] == 0
    project.ctl("config", "set", "session.gap", "0s")
    project.ctl("export")
    assert attributes(spans(receiver)[-1])["driftctl.run.ending"] == "unknown"


def test_the_standard_variables_are_obeyed(project, receiver):
    variables = {
        f"{OTLP}TRACES_ENDPOINT": f"{receiver.url}/own",
        f"{OTLP}HEADERS": "x-team=a%20b",
        f"{OTLP}COMPRESSION": "gzip",
        "OTEL_SERVICE_NAME": "agents",
        "OTEL_RESOURCE_ATTRIBUTES": "team=billing",
        "OTEL_METRICS_EXPORTER": "none",
    }
    assert project.json("export", "--test", env=variables)["sent"] == {"spans": 1, "counters": 0}
    (request,) = receiver.requests
    assert (request.path, request.headers["x-team"], request.headers["content-encoding"]) == ("/own", "a b", "gzip")
    resource = decoded(ExportTraceServiceRequest, request).resource_spans[0].resource
    assert attributes(resource).items() >= {"service.name": "agents", "team": "billing"}.items()


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({f"{OTLP}ENDPOINT": ""}, "no receiver is set"),
        ({f"{OTLP}ENDPOINT": "hushhush:4318"}, "ENDPOINT must be an http"),
        ({f"{OTLP}PROTOCOL": "grpc"}, "only http/protobuf"),
        ({f"{OTLP}TIMEOUT": "soon"}, "milliseconds"),
        ({f"{OTLP}COMPRESSION": "zip"}, "gzip, deflate or none"),
        ({f"{OTLP}HEADERS": "key=hushhush%0Ax"}, "a header is not valid"),
        ({"OTEL_SDK_DISABLED": "TRUE"}, "OTEL_SDK_DISABLED"),
        ({"OTEL_TRACES_EXPORTER": "none", "OTEL_METRICS_EXPORTER": "console"}, "leave out otlp"),
    ],
)
def test_a_bad_variable_is_named_and_nothing_is_sent(project, receiver, variables, words):
    error = project.error("export", "--test", env=variables)
    assert words in error and "hushhush" not in error
    assert not receiver.requests


def test_a_receiver_that_hangs_is_given_up_in_milliseconds(project, receiver):
    receiver.may_answer.clear()
    assert "did not answer in time" in project.error("export", "--test", env={f"{OTLP}TIMEOUT": "100"})


def test_another_programs_keys_do_not_go_to_the_receiver_in_the_settings(project, receiver):
    project.env |= {f"{OTLP}HEADERS": "x-key=theirs"}
    for place, has_key in (("", True), ("/mine", False)):
        project.ctl("config", "set", "export.endpoint", receiver.url + place)
        project.ctl("export", "--test")
        assert receiver.requests[-1].path == f"{place}/v1/metrics"
        assert ("x-key" in receiver.requests[-1].headers) == has_key


def test_hooks_export_only_when_that_is_switched_on_and_share_one_sender(project, receiver, senders):
    agent = record_run(project)
    assert not senders
    project.ctl("config", "set", "export.auto", "true")
    project.ctl("config", "set", "export.interval", "0.5s")
    receiver.status_for = lambda path: 403
    agent.prompt("Next").run("ls")
    assert len(senders) == 1
    wait_until(lambda: "status 403" in "".join(project.json("status")["degraded"]))
    receiver.status_for = lambda path: 200
    agent.stop()
    wait_until(lambda: len(spans(receiver)) == 5 and not project.json("status")["degraded"])
    assert senders.exit_statuses() == [0]
    assert len({it.span_id for it in spans(receiver)}) == len(spans(receiver)) == 5


def test_a_missing_extra_is_named(project):
    def without():
        sys.modules["opentelemetry.sdk.trace"] = None

    assert "`otel` extra" in project.error("export", prepare=without)
    assert project.json("export", "--pending", prepare=without)["spans"] == 0
