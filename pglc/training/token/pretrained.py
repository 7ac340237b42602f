"""A pre-trained causal language model as the backbone, with LoRA. It reads `lanes=6007` as text."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import peft
import safetensors
import safetensors.torch
import torch
from torch import Tensor

from pglc.costmodels.onnx_files import not_a_model, read_card
from pglc.costmodels.token.storage import CARD_KEY, FORMAT, Card
from pglc.costmodels.token.tokens import METRICS, Token
from pglc.errors import PglcError
from pglc.support.files import replacing
from pglc.support.language_models import load_language_model
from pglc.training.token.network import Network, hidden_states

_RANK = 8
_BASE_KEY = "pglc.token.base"


class PretrainedNetwork(Network):
    questions_per_step = 2

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = str(Path(name).absolute()) if Path(name).is_dir() else name
        self._tokenizer, model = load_language_model(name, for_chat=False)
        self._ids = cache(lambda text: self._tokenizer.encode(text, add_special_tokens=False))
        self._digit_ids = [self._ids(str(digit))[-1] for digit in range(10)]
        if len(set(self._digit_ids)) < 10:
            raise PglcError(f"{name} has no token for each digit")
        config = peft.LoraConfig(r=_RANK, lora_alpha=2 * _RANK, target_modules="all-linear")
        self.model: Any = peft.get_peft_model(model, config).get_base_model()

    def spell(self, token: Token) -> Sequence[tuple[int, ...]]:
        word = self._ids(f" {token.word}" + "=" * (bool(token.digits) or token.word in METRICS))
        return [(each,) for each in (*word, *(self._digit_ids[int(digit)] for digit in token.digits))]

    def no_past(self) -> Tensor:
        with torch.no_grad():
            keys = (
                self.model.base_model(torch.tensor([self._digit_ids[:1]]), use_cache=True)
                .cache.layers[0]
                .keys
            )
        empty: Tensor = keys[:, :, :0].repeat(2 * self.model.config.num_hidden_layers, 1, 1, 1)
        return empty

    def forward(
        self,
        ids: Tensor,
        positions: Tensor,
        mask: Tensor,
        reads: Tensor,
        openings: Tensor,
        past: Tensor | None,
    ) -> tuple[Tensor, Tensor | None]:
        if positions.max() >= (limit := self.model.config.max_position_embeddings):
            raise PglcError(
                f"{self.name} reads {limit} tokens, and the prompt has {int(positions.max()) + 1}"
            )
        embeddings = self.model.get_input_embeddings()(ids[..., 0])
        states, present = hidden_states(self.model.base_model, embeddings, positions, mask, past)
        digits = self.model.get_output_embeddings().weight[self._digit_ids]
        return (states[reads].float() @ digits.float().T).log_softmax(-1), present

    def _adapters(self) -> dict[str, Tensor]:
        return {name: each for name, each in self.named_parameters() if each.requires_grad}

    def optimisers(self) -> list[torch.optim.Optimizer]:
        return [torch.optim.AdamW(self._adapters().values(), lr=1e-3, fused=True)]

    def write(self, card: Card, path: Path) -> None:
        metadata = {CARD_KEY: card.to_json(), _BASE_KEY: self.name}
        with replacing(path) as draft:
            draft.write_bytes(
                safetensors.torch.save({k: v.detach() for k, v in self._adapters().items()}, metadata)
            )

    @classmethod
    def read(cls, path: Path) -> tuple["PretrainedNetwork", Card]:
        try:
            with safetensors.safe_open(path, "pt") as file:
                card, name = file.metadata()[CARD_KEY], file.metadata()[_BASE_KEY]
        except OSError as error:
            raise PglcError(f"cannot read the model {path}: {error}") from None
        except (safetensors.SafetensorError, KeyError, TypeError):
            raise not_a_model(str(path), "token") from None
        network, adapters = cls(name), safetensors.torch.load_file(path)
        if adapters.keys() != network._adapters().keys():
            raise PglcError(f"the adapters in {path} do not fit {name}")
        network.load_state_dict(adapters, strict=False)
        return network, read_card(card, str(path), "token", FORMAT, Card.from_fields)
