import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.support.provider import call, say


def test_memory_and_the_title_belong_to_one_trial(project, provider):
    project.agent(tools=["remember", "recall", "set_chat_title"])
    project.tasks({"input": "x", "expected_state": {"title": "Pets", "memory": ["The cat is Io."]}})
    first = call("recall") + call("remember", {"fact": "The cat is Io."})
    provider.script(
        first,
        call("recall", {"query": "CAT"}) + call("set_chat_title", {"title": "Pets"}),
        say("x"),
    )
    assert project.run("--repeats", 2, "--concurrency", 1)["passed"] == 2
    assert project.column("tool_calls", "result")[4:7] == [
        "Nothing like that was noted.",
        "Noted.",
        "The cat is Io.",
    ]


def test_a_folder_is_searched_and_a_query_is_never_syntax(project, provider):
    project.write("docs/a.md", "Herons eat fish.")
    project.write("docs/b.html", "<script>heron</script><p>Owls eat mice &amp; voles.</p>")
    project.agent(tools=["web_search"], search={"folder": "docs", "results": 1})
    queries = ["what does a heron eat", 'owl" NEAR( * -x:', "?"]
    provider.script(*(call("web_search", {"query": query}) for query in queries), say("5"))
    project.run()
    found = ["[a.md] Herons eat fish.", "[b.html] Owls eat mice & voles.", "No results."]
    assert project.column("tool_calls", "result") == found


def test_a_live_service_is_searched_and_its_failure_is_no_fault_of_the_agent(project, provider):
    class Searxng(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if "heron" in self.path else 500)
            self.end_headers()
            hit = {"title": "Herons", "url": "https://example.com/h", "content": "They eat fish."}
            self.wfile.write(json.dumps({"results": [hit]}).encode())

    with HTTPServer(("127.0.0.1", 0), Searxng) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        search = {"provider": "searxng", "base_url": f"http://127.0.0.1:{server.server_port}"}
        project.agent(tools=["web_search"], search=search)
        provider.script(*(call("web_search", {"query": query}) for query in ("heron", "owl")))
        assert project.run(code=3)["errors"] == 1
        server.shutdown()
    assert project.row("tool_calls")["result"] == "[https://example.com/h] Herons: They eat fish."
