import json
import os
import re
import threading
import traceback
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from pglc.errors import PglcError
from pglc.explore.goal import Goal
from pglc.explore.gpu import GpuProblem
from pglc.explore.llm.benchmark import SKILLS, score_skills, set_questions
from pglc.explore.llm.choices import Message, choose
from pglc.explore.llm.endpoint import EndpointModel
from pglc.explore.llm.local import LocalModel
from pglc.explore.run import search
from tests.explore.toy import RULES, Toy

QUESTION = [Message("system", "Be brief."), Message("user", "A or B?")]


def architect(question):
    """Reads the toy's map correctly, and always advises more tiles and fewer banks."""
    resource = re.search(r'named "(\w+)"', question)
    if "What does raising" in question:
        wanted = "It falls." if min(RULES[resource[1]].values()) < 0 else "It rises."
    elif resource:
        wanted = next((name for name in RULES[resource[1]] if f". {name}\n" in question), "none")
    else:
        wanted = "tiles" if "raised" in question else "banks"
    option = re.search(rf"^(\w)\. {wanted}$", question, re.MULTILINE) or re.search(r"(\w)\. none", question)
    return json.dumps({"answer": option[1]})


@pytest.fixture
def server(monkeypatch, tmp_path):
    """`server.answer(question)` gives a reply's text, a status, a raw body, both, or None for silence."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PGLC_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("PGLC_LLM_API_KEY", "test-key")
    finished = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            httpd.requests.append((self.path, self.headers, request))
            answer = httpd.answer(request["messages"][1]["content"])
            if answer is None:
                finished.wait()
                return
            body = json.dumps({"choices": [{"message": {"content": str(answer)}}]}).encode()
            status, answer = answer if isinstance(answer, tuple) else (200, answer)
            self.send_response(answer if isinstance(answer, int) else status)
            self.send_header("Retry-After", "0.001")
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(answer if isinstance(answer, bytes) else body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.requests, httpd.answer = [], architect
        httpd.url = f"http://127.0.0.1:{httpd.server_port}"
        httpd.model = lambda path="/v1/", **options: EndpointModel("m", httpd.url + path, **options)
        threading.Thread(target=httpd.serve_forever, args=[0.01]).start()
        yield httpd
        finished.set()
        httpd.shutdown()


def test_the_llm_gives_the_map_and_the_steps(server, tmp_path):
    result = search(Toy(rules={resource: {} for resource in RULES}), budget=4, llm=server.model())
    assert result.resource_map == RULES
    start, step = result.designs[:2]
    assert step.reason.startswith("On the LLM's advice")
    assert step.params["tiles"] > start.params["tiles"]
    assert step.params["banks"] < start.params["banks"]
    assert step.params["depth"] == start.params["depth"]
    path, headers, request = server.requests[0]
    assert (path, headers["Authorization"]) == ("/v1/chat/completions", "Bearer test-key")
    assert request == {"model": "m", "messages": request["messages"]}
    assert Toy().source() in request["messages"][0]["content"]
    assert not list(tmp_path.rglob("*.jsonl"))


@pytest.mark.parametrize("reply", ["print('tiles')", '{"answer": "Z"}', '{"answer": 1}', ""])
def test_bad_replies_are_counted_and_the_rules_stand_in(server, reply):
    server.answer = lambda _: reply
    result = search(Toy(), budget=6, llm=server.model())
    assert result.bad_replies == len(server.requests) > 0
    assert result.designs == search(Toy(), budget=6).designs


@pytest.mark.parametrize("reply", ["B", "(b)", '```json\n{ "answer": "B" }\n```', "<think>A?</think>\nB."])
def test_a_bad_reply_is_sent_back_once(server, reply):
    replies, bad = iter(["A good question!", reply]), []
    server.answer = lambda _: next(replies)
    assert choose(server.model(), "", "Which?", ["x", "y"], bad.append) == len(bad) == 1
    assert "not a valid answer" in server.requests[1][2]["messages"][-1]["content"]


def test_advice_that_changes_nothing_is_corrected(server):
    server.answer = lambda question: re.search(r"(\w)\. none", question)[1]
    result = search(Toy(), budget=4, llm=server.model())
    assert (len(result.designs), result.bad_replies) == (4, 3)


def test_rate_limits_and_server_errors_are_retried(server):
    replies = iter([429, 503, "B"])
    server.answer = lambda _: next(replies)
    assert server.model().reply(QUESTION, "AB") == "B"


def test_a_timeout_is_retried_within_bounds(server):
    server.answer = lambda _: None
    with pytest.raises(PglcError, match=r"failed.*timed out"):
        server.model(timeout_seconds=0.05, retries=1).reply(QUESTION, "AB")


@pytest.mark.parametrize(
    ("status", "body", "requests"),
    [
        (401, b"who are you?", 1),
        (307, b"moved", 1),
        (429, b'{"error": {"message": "the quota is spent"}}', 5),
        (200, b'{"error": {"message": "no such model"}}', 1),
        (200, b'{"choices": [{"message": {"content": ""}, "error": "overloaded"}]}', 1),
        (200, b"<html>", 1),
        (200, b"[]", 1),
    ],
)
def test_an_error_is_quoted(server, status, body, requests):
    server.answer = lambda _: (status, body)
    with pytest.raises(PglcError, match=re.escape(body.decode())):
        server.model().reply(QUESTION, "AB")
    assert len(server.requests) == requests


def test_content_may_be_a_list(server):
    parts = [{"type": "thinking", "thinking": "A?"}, *({"type": "text", "text": each} for each in "(B)")]
    server.answer = lambda _: json.dumps({"choices": [{"message": {"content": parts}}]}).encode()
    assert server.model().reply(QUESTION, "AB") == "(B)"


@pytest.mark.parametrize("status", [200, 401, 429])
def test_no_part_of_the_key_is_shown(server, monkeypatch, status):
    key = "sk-QZ7/XJ9K2WV5PB8MDY3"
    monkeypatch.setenv("PGLC_LLM_API_KEY", key)
    model, replies = server.model(retries=0), [f"{key[:6]}...{key[-4:]}", key.replace("/", "\\/")]
    for reply in [*replies, *("." * n + key for n in (190, 285, 297, 299))]:
        server.answer = lambda _, reply=reply: (status, reply.encode())
        with pytest.raises(PglcError) as failure:
            model.reply(QUESTION, "AB")
        shown = "".join(traceback.format_exception(failure.value))
        assert not [at for at in range(len(key) - 2) if key[at : at + 3] in shown], shown


def test_a_key_that_cannot_be_sent_is_not_shown(server, monkeypatch):
    monkeypatch.setenv("PGLC_LLM_API_KEY", "QZ7X\nJ9K2")
    with pytest.raises(PglcError, match=r"^PGLC_LLM_API_KEY holds a character that HTTP cannot send$"):
        server.model().reply(QUESTION, "AB")


@pytest.mark.parametrize("path", ["/v1", "/v1/", "/v1/chat/completions"])
def test_a_query_is_kept(server, path):
    server.answer = lambda _: "A"
    server.model(f"{path}?api-version=1&tag=a&tag=b").reply(QUESTION, "AB")
    assert server.requests[0][0] == "/v1/chat/completions?api-version=1&tag=a&tag=b"


def test_the_proxy_variables_are_followed(server, monkeypatch):
    """The server is its own proxy. A proxy is asked for the whole URL."""
    server.answer = lambda _: "A"
    monkeypatch.setenv("HTTP_PROXY", server.url)
    server.model().reply(QUESTION, "AB")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    server.model().reply(QUESTION, "AB")
    assert [each[0] for each in server.requests] == [f"{url}/v1/chat/completions" for url in (server.url, "")]


def test_nothing_is_sent_of_this_machine_or_of_other_accounts(server, monkeypatch):
    monkeypatch.delenv("PGLC_LLM_API_KEY")
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID", "CUSTOM_HEADERS"):
        monkeypatch.setenv(f"OPENAI_{name}", "X-Private: yes")
    server.answer = lambda _: "A"
    server.model().reply(QUESTION, "AB")
    ((_, headers, _),) = server.requests
    assert headers["User-Agent"] == "pglc"
    assert {name.lower() for name in headers} == set(
        "host accept accept-encoding content-type content-length user-agent".split()
    )


def test_the_study_outlives_the_endpoint(server):
    whole = search(Toy(), budget=8, llm=server.model())
    asked = len(server.requests)
    server.requests.clear()
    server.answer = lambda question: architect(question) if len(server.requests) <= asked - 4 else 429
    with pytest.raises(PglcError, match=r"429.*the study is kept") as failure:
        search(Toy(), budget=8, llm=server.model())
    server.requests.clear()
    server.answer = architect
    study = Path(str(failure.value).rpartition("--study ")[2])
    assert search(Toy(), budget=8, llm=server.model(), study=study).designs == whole.designs
    assert len(server.requests) == 4
    assert "test-key" not in study.read_text()


def test_the_benchmark_tells_knowledge_from_a_favourite_letter(server):
    goal = Goal.of(GpuProblem())
    papers = [set_questions(goal, skill, 4, seed=0) for skill in SKILLS]
    for paper in papers:
        assert Counter(question.answer for question in paper) == Counter(range(4))
        assert all(len(set(question.options)) == 4 for question in paper)
    key = iter(["ABCD"[question.answer] for question in papers[0]] + ["A"] * 8)
    server.answer = lambda _: next(key)
    scores = score_skills(goal, server.model(), 4, seed=0)
    assert [score.llm for score in scores] == [1, 0.25, 0.25]
    assert min(score.rules for score in scores) > 0.25


def test_a_local_model_answers_the_same_with_and_without_its_cache(tmp_path):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    import tokenizers

    characters = {character: index for index, character in enumerate(map(chr, range(128)))}
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer(tokenizers.models.BPE(characters, []))
    )
    tokenizer.chat_template = "{% for turn in messages %}{{ turn.content }}{% endfor %}"
    tokenizer.save_pretrained(tmp_path)
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=128,
        hidden_size=32,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        initializer_range=0.5,
        max_position_embeddings=200,
    )
    transformers.LlamaForCausalLM(config).save_pretrained(tmp_path)

    def ask(model, topic):
        return model.reply([Message("system", "A shared start."), Message("user", topic * 9)], "ABCDEFGH")

    warm, topics = LocalModel(str(tmp_path)), ["xyz", "q", "12345", "12345", "MN", "+-"]
    answers = [ask(warm, topic) for topic in topics]
    assert answers == [ask(LocalModel(str(tmp_path)), topic) for topic in topics]
    assert len(set(answers)) > 1
    with pytest.raises(PglcError, match="reads 200 tokens"):
        ask(warm, "long " * 9)
