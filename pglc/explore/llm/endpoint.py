"""A model behind an OpenAI-compatible URL."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from pglc.errors import PglcError
from pglc.explore.llm.choices import Message
from pglc.support.extras import needs_extra

_LONGEST_WAIT_SECONDS = 30


class EndpointError(PglcError):
    """The endpoint refused, or kept failing."""


@dataclass(frozen=True)
class EndpointModel:
    """`url` is the base, such as http://localhost:8000/v1. A key is taken from PGLC_LLM_API_KEY."""

    name: str
    url: str
    timeout_seconds: float = 60
    retries: int = 4
    backoff_seconds: float = 0.5

    def __post_init__(self) -> None:
        if not self.url.lower().startswith(("http://", "https://")):
            raise PglcError("the LLM's URL must start with http:// or https://")

    def reply(self, messages: Sequence[Message], letters: str) -> str:
        with needs_extra("llm"):
            import urllib3

        key = os.environ.get("PGLC_LLM_API_KEY", "").strip()
        retry = urllib3.Retry(
            self.retries,
            allowed_methods=["POST"],
            status_forcelist=[408, 429, 500, 502, 503, 504],
            backoff_factor=self.backoff_seconds,
            backoff_max=_LONGEST_WAIT_SECONDS,
            retry_after_max=_LONGEST_WAIT_SECONDS,
        )
        try:
            response = urllib3.request(
                "POST",
                self.url.rstrip("/").removesuffix("/chat/completions") + "/chat/completions",
                json={"model": self.name, "messages": [asdict(each) for each in messages], "temperature": 0},
                headers={"Authorization": f"Bearer {key}"} if key else {},
                timeout=self.timeout_seconds,
                retries=retry,
                redirect=False,
            )
        except urllib3.exceptions.MaxRetryError as error:
            raise EndpointError(
                f"the LLM endpoint failed {self.retries + 1} times: {error.reason}"
            ) from error
        except urllib3.exceptions.HTTPError as error:
            raise EndpointError(f"the LLM endpoint failed: {error}") from error
        if response.status != 200:
            detail = response.data[:200].decode(errors="replace")
            raise EndpointError(
                f"the LLM endpoint answered {response.status}: {detail.replace(key or '***', '***')!r}"
            )
        try:
            content = response.json()["choices"][0]["message"]["content"]
        except (ValueError, LookupError, TypeError):
            return ""
        return content if isinstance(content, str) else ""
