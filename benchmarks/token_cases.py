"""Kernels that the token model's generator did not write, on arrays that it was not trained on."""

import json
import random
import re
from contextlib import suppress
from dataclasses import replace

from benchmarks.cgra import KERNELS, ROOT, functions_in, random_architecture
from pglc.backends.cgra.cost import MappedFunction
from pglc.costmodels.cgra.description import PRESETS, read_architecture
from pglc.costmodels.token.cgra_prompt import hardware_of
from pglc.costmodels.token.tokens import Prompt
from pglc.driver.token_prompts import Prompter, Query
from pglc.errors import PglcError
from pglc.frontend.instructions import source_name
from pglc.support.files import cache_directory
from pglc.training.token.labelling import MOST_CYCLES
from pglc.training.token.rows import Example

OPERATORS = ROOT / "examples" / "llama" / "operators.c"
EXAMPLES = (
    "applications/cnn applications/dense_network applications/kmeans applications/relu_neurons "
    "everyday/conv_layers everyday/fir_filter everyday/life everyday/nearest_neighbour everyday/wave "
    "kernels/dct kernels/gaussian_blur kernels/harris kernels/heat3d kernels/median_filter "
    "kernels/power_iteration library/distances"
).split()


def ordinary_functions():
    found = [(file, name) for file in (KERNELS, OPERATORS) for name in functions_in(file)]
    for file in (ROOT / "examples" / f"{each}.c" for each in EXAMPLES):
        names = re.findall(r"^\w[\w *]* \*?(\w+)\([^;]*?\)\s*\{", file.read_text(), re.MULTILINE)
        found += [(file, name) for name in names if name != "main"]
    return found


def sizes_for(function, rng, cycles):
    """The first of a ladder of random sizes at which the function takes so many cycles, and its cost."""
    arguments = function.parts[0].loop.flow.function.signature.args
    shares = {
        source_name(a.value): rng.uniform(0.5, 1) for a in arguments if a.type.split()[0] in ("i32", "i64")
    }
    for rung in range(4, 50 if shares else 5):
        values = {name: round(share * 1.6**rung) for name, share in shares.items()}
        if (cost := function.cost(values)).cycles.value >= cycles:
            break
    return values, cost


def _cases(file, name, rng, prompter):
    arrays = [("presets", read_architecture(each)) for each in PRESETS]
    for kind, array in arrays + [("random arrays", random_architecture(rng)) for _ in range(3)]:
        query = Query(file, name, cgra=array)
        function = MappedFunction(prompter.loops(query), array)
        is_triangular = name == "triangle"  # whose exact cost takes a step for each row
        for cycles in (10 ** rng.uniform(3.5, 5.3), *[10 * MOST_CYCLES] * (not is_triangular)):
            values, cost = sizes_for(function, rng, cycles)
            prompt = prompter.read(replace(query, values=values)).prompt
            if prompt.basis or not prompt.baselines[1]:
                break  # it depends on data, or has no loop for this array
            is_small = cost.cycles.value < MOST_CYCLES
            cost = function.cost(values, "simulate") if is_small else cost
            unaided = prompter.read(replace(query, values=values, hardware=hardware_of(array))).prompt
            label = "ten times beyond" if cost.cycles.value >= 10 * MOST_CYCLES else kind
            costs = (cost.cycles.value, cost.energy.value, cost.area.value)
            yield label, name, prompt.record(), costs, unaided.record()
            if not values:
                break


def ordinary_cases(seed, every=1):
    """Each kind's examples. They are kept in pglc's cache. Those of over MOST_CYCLES are modelled."""
    path = cache_directory() / f"token-cases-{seed}-{every}.json"
    if not path.exists():
        rng, prompter, records = random.Random(seed), Prompter(), []
        for file, name in ordinary_functions()[::every]:
            with suppress(PglcError):
                records += list(_cases(file, name, rng, prompter))
        path.write_text(json.dumps(records))
    kinds = {}
    for kind, _, prompt, costs, unaided in json.loads(path.read_text()):
        example = Example(Prompt.from_record(prompt), costs, "test", unaided=Prompt.from_record(unaided))
        kinds.setdefault(kind, []).append(example)
    return kinds
