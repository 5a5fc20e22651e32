"""Writing a run's trials in other forms, or sending them to a collector."""

import contextlib
import os
import urllib.error
import urllib.request
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from evals.config.command_options import ExportOptions
from evals.core.events import ToolCall
from evals.core.results import Status, Trial, TrialRecord
from evals.interop import otlp_export, own
from evals.interop.redaction import Redactor
from evals.interop.regression import calls_to_borrow, regression_tasks
from evals.review.labels import Label, TrialId, labels_of
from evals.secrets import without_secrets
from evals.store.reader import Reader
from evals.util import jsontext
from evals.util.errors import EvalsError, InputError, suggest, warn
from evals.util.spreadsheet import csv_text, workbook
from evals.util.text import clip

LabelsByTrial = Mapping[TrialId, Label]
Tell = Callable[[str], None]
Chosen = tuple[TrialRecord, list[ToolCall]]
"""A trial, and for a dataset the calls of other trials that its task also mocks."""

_FORMATS = ("jsonl", "csv", "xlsx", "otlp", "otlp-protobuf", "dataset")


def exported(db: Path, run: str, options: ExportOptions, tell: Tell) -> Iterator[str | bytes]:
    """Write the export in pieces. Where a format holds traces, a piece is a trial."""
    format = _format_for(Path(options.output or ""), options.format)
    if format not in _FORMATS:
        raise InputError(f'unknown format "{format}". {suggest(format, _FORMATS)}')
    if options.whole_histories and not format.startswith("otlp"):
        raise InputError("--whole-histories is for OTLP. Add --format otlp, or leave it out.")
    if options.no_mocks and format != "dataset":
        raise InputError("--no-mocks is for tasks. Add --format dataset, or leave it out.")
    with Reader(db) as reader:
        chosen, labels = _redacted(reader, run, options, tell)
        records = (record for record, _ in chosen)
        if format == "dataset":
            yield "".join(map(_line, regression_tasks(chosen, labels, tell, options.no_mocks)))
        elif format == "jsonl":
            yield from (_line(own.write(record, labels)) for record in records)
        elif format in ("csv", "xlsx"):
            write = csv_text if format == "csv" else workbook
            yield write(*_table(records, labels))
        else:  # messages of protobuf that follow each other read as one
            encode = _line if format == "otlp" else otlp_export.as_protobuf
            for record in records:
                yield encode(otlp_export.document(record, labels, options.whole_histories))


def joined(pieces: Iterable[str | bytes]) -> str | bytes:
    whole: list[Any] = list(pieces)
    return "".join(whole) if isinstance(whole[0], str) else b"".join(whole)


def _format_for(output: Path, format: str) -> str:
    """Choose the format. A file named .xlsx is a workbook, in place of CSV or the default."""
    if output.suffix.lower() != ".xlsx":
        return format
    if format not in ("jsonl", "csv", "xlsx"):
        raise InputError(
            f'{output}: a workbook cannot hold the format "{format}". Rename the file.'
        )
    return "xlsx"


def send(db: Path, run: str, options: ExportOptions, endpoint: str, tell: Tell) -> int:
    """Send trials to a collector by OTLP/HTTP, and return how many were sent."""
    if urlsplit(endpoint).scheme not in ("http", "https"):
        raise InputError("--endpoint must be a URL such as http://127.0.0.1:4318.")
    if options.no_mocks:
        raise InputError("--no-mocks is for tasks, and --endpoint sends spans. Leave one out.")
    url = endpoint if urlsplit(endpoint).path.strip("/") else f"{endpoint.rstrip('/')}/v1/traces"
    headers = {}
    for pair in filter(None, os.environ.get("OTEL_EXPORTER_OTLP_HEADERS", "").split(",")):
        name, _, value = pair.partition("=")
        headers[name.strip()] = unquote(value.strip())
    headers["Content-Type"] = "application/x-protobuf"
    shown = without_secrets({"url": url})["url"]
    sent = 0
    with Reader(db) as reader:
        chosen, labels = _redacted(reader, run, options, tell)
        for record, _ in chosen:
            document = otlp_export.document(record, labels, options.whole_histories)
            request = urllib.request.Request(url, otlp_export.as_protobuf(document), headers)
            try:
                with urllib.request.urlopen(request, timeout=60) as response:
                    rejected, why = _rejected(response.read(), response.headers.get_content_type())
            except OSError as error:
                raise EvalsError(
                    f"{shown} took {sent} trials, and then failed: {error}."
                ) from error
            if rejected:
                raise EvalsError(
                    f"{shown} took {sent} trials, and then rejected {rejected} "
                    f"spans of the next trial: {why or 'it gave no reason'}"
                )
            if why:
                warn(f"{shown} took the spans, and says: {why}")
            sent += 1
    return sent


def _rejected(body: bytes, content_type: str) -> tuple[int, str]:
    """Read how many spans a collector dropped, and why. It answers 200 all the same."""
    from google.protobuf.json_format import Parse, ParseError
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

    answer = ExportTraceServiceResponse()
    with contextlib.suppress(ParseError, DecodeError, UnicodeDecodeError):  # a plain "OK"
        if content_type == "application/json":
            Parse(body, answer, ignore_unknown_fields=True)
        else:
            answer.ParseFromString(body)
    return answer.partial_success.rejected_spans, clip(answer.partial_success.error_message, 300)


def _redacted(
    reader: Reader, run: str, options: ExportOptions, tell: Tell
) -> tuple[Iterator[Chosen], LabelsByTrial]:
    chosen, labels = _chosen(reader, run, options)
    if not options.redact:
        return chosen, labels
    redactor = Redactor(options.redact)
    for record, borrowed in chosen:
        redactor.learn(record, borrowed, labels.get((record.task.id, record.trial.repeat)))
    tell(redactor.summary)
    labels = {(redactor.text(id), n): redactor.copy(label) for (id, n), label in labels.items()}
    return map(redactor.copy, _chosen(reader, run, options)[0]), labels


def _chosen(
    reader: Reader, reference: str, options: ExportOptions
) -> tuple[Iterator[Chosen], LabelsByTrial]:
    run = reader.find_run(reference)
    for status in options.statuses:
        if status not in list(Status):
            raise InputError(f'unknown status "{status}". {suggest(status, Status)}')
    for label in options.labels:
        if label not in ("pass", "fail"):
            raise InputError(f'unknown label "{label}". Choose from: pass, fail.')
    labels = labels_of(reader, run)
    labelled = {trial for trial, label in labels.items() if label.label in options.labels}
    for task_id in options.tasks:
        reader.task(run, task_id)  # raises for an unknown one
    trials = [
        trial
        for trial in reader.trials(run)
        if (not options.tasks or trial.task_id in options.tasks)
        and (not options.statuses or trial.status in options.statuses)
        and (not options.labels or (trial.task_id, trial.repeat) in labelled)
    ]
    if not trials:
        raise InputError(f"{run.name} has no such trial.")

    def read(trial: Trial) -> Chosen:
        record = reader.record(run, trial.task_id, trial.repeat)
        if options.format != "dataset" or options.no_mocks:
            return record, []
        return record, calls_to_borrow(reader, record, labels.get((trial.task_id, trial.repeat)))

    return map(read, trials), labels


def _line(document: object) -> str:
    return f"{jsontext.show(document)}\n"


def _table(
    records: Iterable[TrialRecord], labels: LabelsByTrial
) -> tuple[list[str], Iterable[list[object]]]:
    label_columns = ("label", "note") if labels else ()

    def row(record: TrialRecord) -> list[object]:
        label = labels.get((record.task.id, record.trial.repeat))
        return [
            *(getattr(record.trial, name) for name in Trial.__slots__),
            record.task.question,
            record.trace.output,
            "; ".join(score.reason for score in record.scores),
            *(getattr(label, name, None) for name in label_columns),
        ]

    return [*Trial.__slots__, "input", "output", "reasons", *label_columns], map(row, records)
