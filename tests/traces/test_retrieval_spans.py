import json
from dataclasses import replace

import pytest

from evals.core.events import EMBEDDING, RETRIEVAL, Usage, gap
from evals.interop import langfuse, otlp, otlp_export, own
from tests.interop.otlp_documents import ANSWERED, document, span
from tests.support.records import record_of
from tests.traces.test_span_messages import trace_of

TEXT = "Parcels leave at noon."
DOCUMENT = {"id": "d7", "content": TEXT}
FLAT = {"0.document.id": "d7", "0.document.content": TEXT}
KIND = "openinference.span.kind"
RETRIEVED = {"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": [DOCUMENT]}
EMBEDDED = {
    "gen_ai.operation.name": "embeddings",
    "gen_ai.request.model": "e",
    "gen_ai.usage.input_tokens": 9,
}
RESULT = {"db.query.result.id": "d7", "db.query.result.document": TEXT}
LANGCHAIN = {"documents": [{"id": "d7", "page_content": TEXT, "metadata": {}}]}


def retrieved(trace):
    return [event.message.content for event in trace.events if event.purpose == RETRIEVAL]


def embedded(trace):
    return [(c.step, c.model, c.usage) for c in trace.model_calls if c.purpose == EMBEDDING]


@pytest.mark.parametrize(
    ("attributes", "events"),
    [
        (RETRIEVED, []),
        (RETRIEVED | {"gen_ai.retrieval.documents": json.dumps([DOCUMENT])}, []),
        ({KIND: "RETRIEVER"} | {f"retrieval.documents.{k}": v for k, v in FLAT.items()}, []),
        ({KIND: "RERANKER"} | {f"reranker.output_documents.{k}": v for k, v in FLAT.items()}, []),
        ({"db.system": "chroma"}, [("db.query.result", RESULT)]),
        (
            {
                "gen_ai.operation.name": "vector_db_retrieve",
                "traceloop.entity.output": json.dumps(LANGCHAIN),
            },
            [],
        ),
    ],
)
def test_a_retrievers_documents_stand_before_the_call_that_used_them(attributes, events):
    trace = trace_of(span(1, attributes, events), span(2, ANSWERED))
    assert retrieved(trace) == [f"[d7]\n{TEXT}"]
    assert (trace.events[0].purpose, trace.steps, trace.gaps) == (RETRIEVAL, 1, [])


@pytest.mark.parametrize(
    "attributes",
    [
        EMBEDDED,
        {KIND: "EMBEDDING", "embedding.model_name": "e", "llm.token_count.total": 9},
        {"llm.request.type": "embedding", "gen_ai.request.model": "e", "llm.usage.total_tokens": 9},
        {"ai.operationId": "ai.embed.doEmbed", "ai.model.id": "e", "ai.usage.tokens": 9},
    ],
)
def test_an_embedding_is_no_step_and_counts_once(attributes):
    around = span(3, {KIND: "EMBEDDING"}, during=(9, 16))
    trace = trace_of(around, span(1, attributes, parent=3), span(2, ANSWERED))
    assert (embedded(trace), trace.steps) == ([(0, "e", Usage(9, 0))], 1)


def test_indexing_alone_is_no_trial():
    assert not list(otlp.read([document(span(1, EMBEDDED))], {}).trials)


def test_langfuse_has_both_kinds():
    kinds = {
        "EMBEDDING": {"model": "e", "usageDetails": {"input": 9}},
        "RETRIEVER": {"output": [DOCUMENT]},
        "GENERATION": {"input": "When?", "output": "At noon."},
    }
    observations = [
        {"id": kind, "type": kind, "startTime": f"2026-01-01T00:00:0{second}", **fields}
        for second, (kind, fields) in enumerate(kinds.items())
    ]
    [trial] = langfuse.read([{"id": "t", "observations": observations}], {}).trials
    assert retrieved(trial.trace) == [f"[d7]\n{TEXT}"]
    assert embedded(trial.trace) == [(0, "e", Usage(9, 0))]


def exported_and_imported(trace):
    record = record_of(trace)
    lines = [own.write(record, {})], [otlp_export.document(record, {}, False)]
    for importer, records in zip((own, otlp), lines, strict=True):
        [trial] = importer.read(json.loads(json.dumps(records)), {}).trials
        yield trial.trace


def test_retrievals_embeddings_gaps_and_roles_survive_both_exports():
    trace = trace_of(span(1, EMBEDDED), span(2, RETRIEVED), span(3, ANSWERED))
    *before, reply = trace.events
    trace = replace(trace, events=(*before, replace(reply, role="desk"), gap(1, "It was cut.")))
    for copy in exported_and_imported(trace):
        assert (retrieved(copy), embedded(copy)) == (retrieved(trace), embedded(trace))
        assert [call.role for call in copy.model_calls] == [None, "desk"]
        assert (copy.gaps, copy.steps) == (["It was cut."], 1)
