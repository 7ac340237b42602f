"""What a download of a language model tells the server."""

import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.driver.tools import attempt


def test_a_download_names_no_session(tmp_path, monkeypatch):
    pytest.importorskip("huggingface_hub")
    requests = []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append((self.path, self.headers["User-Agent"]))
            self.send_error(404)

        do_HEAD = do_POST = do_GET

    for name in ("HF_HUB_DISABLE_TELEMETRY", "HF_HUB_OFFLINE", "HF_HOME", "HF_TOKEN", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    program = "from pglc.explore.llm.local import LocalModel; LocalModel('no/model').reply([], 'AB')"
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        places = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HOME": str(tmp_path)}
        done = attempt(sys.executable, "-c", program, no_proxy="127.0.0.1", **places)
        server.shutdown()
    assert "cannot load the language model" in done.stderr
    assert requests
    for path, agent in requests:
        assert "no/model" in path
        assert "session_id" not in agent.replace("session_id/none", "")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
