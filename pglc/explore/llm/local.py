"""A model run in this process through transformers."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any

from pglc.errors import PglcError
from pglc.explore.llm.choices import Message
from pglc.support.extras import needs_extra
from pglc.support.language_models import load_language_model


class LocalModel:
    """Answers with the likeliest letter from one forward pass. A prompt's shared start is read only once."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._tokens: list[int] = []
        self._cache: Any = None

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        with needs_extra("llm"):
            return load_language_model(self.name, for_chat=True)

    def reply(self, messages: Sequence[Message], letters: str) -> str:
        tokenizer, model = self._loaded
        import torch

        system, first, *rest = messages
        # Not every template has a system role.
        turns = [asdict(turn) for turn in (Message("user", f"{system.content}\n\n{first.content}"), *rest)]
        prompt = (
            tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False) + '{"answer": "'
        )
        tokens = tokenizer.encode(prompt, add_special_tokens=False)
        if len(tokens) > (limit := getattr(model.config, "max_position_embeddings", len(tokens))):
            raise PglcError(f"{self.name} reads {limit} tokens, and the question has {len(tokens)}")
        shared = next(
            (i for i, (old, new) in enumerate(zip(self._tokens, tokens[:-1], strict=False)) if old != new), 0
        )
        cache = self._cache if shared and not any(self._cache.is_sliding) else None
        if cache is not None:
            cache.crop(shared - len(self._tokens))
        with torch.inference_mode():
            fresh = torch.tensor([tokens if cache is None else tokens[shared:]])
            output = model(fresh, cache=cache, use_cache=True, logits_to_keep=1)
        self._tokens, self._cache = tokens, output.cache
        candidates = [tokenizer.encode(f'"{letter}', add_special_tokens=False)[-1] for letter in letters]
        return letters[int(output.logits[0, -1, candidates].argmax())]
