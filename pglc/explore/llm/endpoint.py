"""A model behind an OpenAI-compatible URL."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from pglc.errors import PglcError
from pglc.explore.llm.choices import Message
from pglc.support.extras import needs_extra

if TYPE_CHECKING:
    import openai

# The library's other headers describe this machine, or come from variables that are meant for OpenAI.
_SENT_HEADERS = ("host", "accept", "accept-encoding", "content-type", "content-length")
_SHORTEST_SECRET = 4  # servers quote a key's last four characters
_LONGEST_DETAIL = 300


class EndpointError(PglcError):
    """The endpoint refused, or kept failing."""


def _key() -> str:
    key = os.environ.get("PGLC_LLM_API_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise EndpointError("PGLC_LLM_API_KEY holds a character that HTTP cannot send")
    return key


def _quoted(text: str) -> str:
    """The start of what a server or the library said, without any piece of the key."""
    key = _key()
    size = min(len(key), _SHORTEST_SECRET)
    shown = list(text := text[: _LONGEST_DETAIL + size])
    for at in range(len(text) - size + 1):
        if text[at : at + size] in key:
            shown[at : at + size] = "*" * size
    return repr(re.sub(r"\*{4,}", "***", "".join(shown[:_LONGEST_DETAIL])))


def _answer(body: str) -> str:
    try:
        completion = json.loads(body)
        choice = completion["choices"][0]
        content = choice["message"].get("content") or ""
        if not completion.get("error") and not choice.get("error"):
            parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
            return "".join(part["text"] for part in parts if part.get("type", "text") == "text")
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    raise EndpointError(f"the LLM endpoint sent no chat completion: {_quoted(body)}")


@dataclass(frozen=True)
class EndpointModel:
    """`url` is the base, such as http://localhost:8000/v1. A key is taken from PGLC_LLM_API_KEY."""

    name: str
    url: str
    timeout_seconds: float = 60
    retries: int = 4

    def __post_init__(self) -> None:
        if not self.url.lower().startswith(("http://", "https://")):
            raise PglcError("the LLM's URL must start with http:// or https://")

    @cached_property
    def _client(self) -> "openai.OpenAI":
        with needs_extra("llm"):
            import openai

        url = urlsplit(self.url)

        def prepare(request: Any) -> None:
            for name in set(request.headers).difference(_SENT_HEADERS):
                del request.headers[name]
            request.headers["User-Agent"] = "pglc"
            if key := _key():
                request.headers["Authorization"] = f"Bearer {key}"
            request.url = request.url.copy_with(params=url.query)

        return openai.OpenAI(
            api_key="unused",
            base_url=f"{url.scheme}://{url.netloc}{url.path.rstrip('/').removesuffix('/chat/completions')}",
            timeout=self.timeout_seconds,
            max_retries=self.retries,
            http_client=openai.DefaultHttpxClient(follow_redirects=False, event_hooks={"request": [prepare]}),
        )

    def reply(self, messages: Sequence[Message], letters: str) -> str:
        with needs_extra("llm"):
            import httpx2
            import openai

        _key()
        request = {"model": self.name, "messages": [asdict(each) for each in messages]}
        try:
            return _answer(self._client.post("/chat/completions", body=request, cast_to=httpx2.Response).text)
        except openai.APIStatusError as error:
            failure = f"answered {error.status_code}: {_quoted(error.response.text)}"
        except (openai.OpenAIError, httpx2.InvalidURL, ValueError) as error:
            failure = f"failed: {_quoted(str(error.__cause__ or error))}"
        # Raised here, so that no traceback shows the library's own message.
        raise EndpointError(f"the LLM endpoint {failure}")
