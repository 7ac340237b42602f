"""Learning from feedback: a measured cost is preferred to the model's own answer.

Each observation updates the weights by DPO. A likelihood term, a replay buffer and training cases that are
stored in the model keep it steady. Where the baseline rests on a guess, a trend that is fitted to the
function's observations replaces it.
"""

import math
import os
import random
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path

import torch
from torch.nn.functional import logsigmoid

from pglc.costmodels.token.decoding import Backbone, Decoder
from pglc.costmodels.token.storage import SHIPPED, Card
from pglc.costmodels.token.tokens import FITTED, Prompt
from pglc.costmodels.token.trends import Observation, trend_key
from pglc.driver.token_cost import Query, TokenModel
from pglc.errors import PglcError
from pglc.support.files import cache_directory
from pglc.training.token.compact import CompactNetwork
from pglc.training.token.fitting import Case, answer, log_likelihoods
from pglc.training.token.recipes import check_output, read_network

_BUFFER, _MOST_PER_TREND = 2048, 128
_REPLAYED, _ANCHORED = 7, 8
_MOST_PASSES, _STEPS_PER_PASS = 12, 3
_RATE, _BETA = 1e-3, 0.3
_LIKELIHOOD_WEIGHT = 0.5  # preference alone would also lower the measured answer's probability
_BLUR, _CLOSE_ENOUGH = 0.02, 0.03


class TorchTokenModel(TokenModel):
    """A TokenModel that runs in torch, and so also opens a pre-trained backbone's adapters."""

    def _open(self, weights: Path | None) -> tuple[Backbone, Card]:
        self._network, card = read_network(weights or SHIPPED)
        return self._network, card


class CalibratedTokenModel(TorchTokenModel):
    """It is saved to `path` after each observation, and goes on from there if that file exists.

    Otherwise it starts from `start`, or the shipped model. The default `path` is in pglc's cache.
    """

    def __init__(
        self, path: str | os.PathLike[str] | None = None, *, start: str | os.PathLike[str] | None = None
    ) -> None:
        self.path = Path(path or cache_directory() / "models" / "token-calibrated.onnx")
        super().__init__(self.path if self.path.exists() else start)
        check_output(self.path, isinstance(self._network, CompactNetwork))
        self._anchors = [Observation(Prompt.from_record(p), costs[0]) for p, costs in self._card.anchors]
        self._weights = [each for each in self._network.parameters() if each.requires_grad]
        self._optimiser = torch.optim.Adam(self._weights, _RATE, fused=True)

    def observe(self, query: Query, measured: float) -> None:
        """Learn that the call took `measured` cycles."""
        if not isinstance(measured, Real) or not 0 < measured < math.inf:
            raise PglcError(f"the measured cycles must be a positive number, not {measured!r}")
        new = Observation(self._prompter.read(query).prompt, float(measured))
        if not new.prompt.baselines[0]:
            raise PglcError(
                f"no loop of {query.function}() runs at these sizes, so there is nothing to learn"
            )
        key, kept = trend_key(new.prompt), list(self._card.observations[1 - _BUFFER :])
        if len(alike := self._observed.get(key, ())) >= _MOST_PER_TREND and alike[0] in kept:
            kept.remove(alike[0])
        self._use(self._network, replace(self._card, observations=[*kept, new]))
        rng = random.Random(len(kept))
        for number in range(_MOST_PASSES):
            replayed = list(map(self._as_asked, [new, *rng.sample(kept, min(len(kept), _REPLAYED))]))
            decoder = Decoder(self._network)
            own = [decoder.answers(each.prompt, ["cycles"])["cycles"].quantile(0.5) for each in replayed]
            is_learned = replayed[0].prompt.basis == FITTED or abs(own[0] / new.cycles - 1) < _CLOSE_ENOUGH
            if number and is_learned:
                break
            self._prefer(replayed, own, rng)
        self._decoder = Decoder(self._network)
        self._network.write(self._card, self.path)

    def _as_asked(self, observation: Observation) -> Observation:
        """With a trend, the network learns what that would have missed without this observation."""
        alike = self._observed.get(trend_key(observation.prompt), [])
        if not (trend := self._trend(observation.prompt)):
            return observation
        if len(alike) <= len(observation.prompt.settings) // 4:  # too few for its misses to mean anything
            return observation._replace(prompt=trend.applied(observation.prompt))
        return observation._replace(prompt=trend.unseen[alike.index(observation)])

    def _prefer(self, replayed: Sequence[Observation], own: Sequence[float], rng: random.Random) -> None:
        """Direct preference optimisation, with the network as it now is for the reference."""
        reference = None
        for _ in range(_STEPS_PER_PASS):
            cases = [
                [
                    Case(
                        prompt,
                        [answer(prompt, c) for c in (cycles, wrong, cycles * math.exp(rng.gauss(0, _BLUR)))],
                    )
                ]
                for (prompt, cycles), wrong in zip(replayed, own, strict=True)
            ]
            chosen, rejected, blurred = log_likelihoods(self._network, cases).view(-1, 3).T
            reference = (chosen - rejected).detach() if reference is None else reference
            preference = logsigmoid(_BETA * (chosen - rejected - reference))
            loss = -(preference + _LIKELIHOOD_WEIGHT * blurred).mean()
            if anchors := rng.sample(self._anchors, min(len(self._anchors), _ANCHORED)):
                held = [[Case(prompt, [answer(prompt, cycles)])] for prompt, cycles in anchors]
                loss -= log_likelihoods(self._network, held).mean()
            self._optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self._weights, 1.0)
            self._optimiser.step()
