"""Seeded random nests of the kind that the array can run: imperfect, branching, and full of dependences.

Every subscript stays within its array, and all integer arithmetic is unsigned or small.
"""

import random

_ARRAYS = {"f": "float", "g": "float", "p": "unsigned", "u": "unsigned char", "h": "short"}
_PARAMETERS = ", ".join(f"{type} (*{name})[64]" for name, type in _ARRAYS.items())
_MAIN = """
static struct { float f[64][64], g[64][64]; unsigned p[64][64]; unsigned char u[64][64]; short h[64][64]; } d;
int main(void)
{
    static const int sizes[][3] = { { 1, 1, 1 }, { 3, 0, 2 }, { 9, 13, 5 }, { 16, 8, 4 }, { 19, 17, 3 } };
    for (int k = 0; kernels[k]; k++)
        for (int s = 0; s < 5; s++) {
            for (int i = 0; i < 64; i++)
                for (int j = 0; j < 64; j++) {
                    d.f[i][j] = rand() % 200 / 100.f - 1, d.g[i][j] = rand() % 200 / 100.f - 1;
                    d.p[i][j] = rand(), d.u[i][j] = rand(), d.h[i][j] = rand();
                }
            unsigned long hash = kernels[k](sizes[s][0], sizes[s][1], sizes[s][2], d.f, d.g, d.p, d.u, d.h);
            for (volatile unsigned *at = (void *)&d; at < (unsigned *)(&d + 1); at++)
                hash = hash * 1000003 + *at;
            printf("kernel%d %lx\\n", k, hash);
        }
}
"""


class _Nest:
    def __init__(self, rng, is_irregular):
        self.rng, self.is_irregular = rng, is_irregular
        self.layouts = {}

    def subscript(self, indices):
        a, b = self.rng.choice(indices), self.rng.choice(indices)
        return self.rng.choice([a, a, a, a, f"2 * {a}", f"{a} + {b}", f"30 - {a}", "5"])

    def element(self, arrays, indices):
        name = self.rng.choice(arrays)
        if self.rng.random() < 0.04:
            return f"{name}[3][u[2][{self.rng.choice(indices)}] & 15]"
        key = (name, len(indices))
        if key not in self.layouts or self.rng.random() < 0.08:
            self.layouts[key] = self.subscript(indices), self.subscript(indices)
        return name + "".join(
            f"[{each} + {self.rng.choice([1, 1, 1, 1, 0, 2, 4])}]" for each in self.layouts[key]
        )

    def real(self, indices, depth=2):
        if not depth or self.rng.random() < 0.3:
            small = self.element("uh", indices)
            return self.rng.choice(
                [*[self.element("fg", indices)] * 4, "x", "y", "0.3f", f"({small} * 1e-5f)"]
            )
        a, b = self.real(indices, depth - 1), self.real(indices, depth - 1)
        return self.rng.choice(
            [f"(({a} + {b}) * 0.5f)", f"({a} * {b})", f"({a} < {b} ? {a} : {b})", f"fabsf({a})"]
        )

    def whole(self, indices, depth=2):
        if not depth or self.rng.random() < 0.3:
            return "(unsigned)" + self.rng.choice(
                [*[self.element("puh", indices)] * 4, "s", "t", "7", *indices]
            )
        a, b = self.whole(indices, depth - 1), self.whole(indices, depth - 1)
        forms = [f"({a} {sign} {b})" for sign in "+-*^&"]
        return self.rng.choice([*forms, f"({a} >> 3)", f"({a} % 11)", f"(unsigned)(signed char){a}"])

    def statement(self, indices, depth=1):
        real, whole = self.real(indices), self.whole(indices)
        if depth and self.rng.random() < 0.25:
            tests = [f"{self.real(indices, 0)} > 0.1f", f"{self.whole(indices, 0)} & 4", f"{indices[-1]} > 2"]
            otherwise = f" else {{ {self.statement(indices, 0)} }}" * self.rng.randint(0, 1)
            return f"if ({self.rng.choice(tests)}) {{ {self.statement(indices, 0)} }}{otherwise}"
        stores = [f"{self.element('fg', indices)} = {real};", f"{self.element('puh', indices)} = {whole};"]
        updates = [f"x = {real};", f"y = (y + {real}) * 0.5f;", f"s += {whole};", f"t = {whole};"]
        return self.rng.choice([*stores, *stores, *updates, f"{self.element('p', indices)} += {whole};"])

    def tangled(self, loop, indices):
        """Under a condition, beside another loop, or within one."""
        start, step = self.whole(indices, 0), self.statement(indices, 0)
        other = f"for (unsigned w = {start} & 31; w; w >>= 1) {{ {step} }}"
        test = self.rng.choice([f"{self.whole(indices, 0)} & 2", f"{indices[-1]} > 2"])
        forms = [f"if ({test}) {loop}", f"if ({test}) {loop} else {other}", f"{loop} {other}", other, loop]
        return self.rng.choice([*forms, f"for (unsigned w = {start} & 3; w; w >>= 1) {loop}"])

    def loop(self, indices, depth):
        name, bound = "ijk"[len(indices)], "nml"[len(indices)]
        inside = [*indices, name]
        if len(inside) == depth:
            body = [self.statement(inside) for _ in range(self.rng.randint(1, 2))]
        else:
            before, after = ([self.statement(inside)] * (self.rng.random() < 0.4) for _ in range(2))
            reset = self.rng.choice(["", "x = y = 0.5f; s = t = 1;", "x = y = 0.5f; t = 1;"])
            inner = self.loop(inside, depth)
            body = [reset, *before, self.tangled(inner, inside) if self.is_irregular else inner, *after]
        if self.is_irregular and indices:
            bound = self.rng.choice(
                [bound, indices[-1], f"{bound} - {indices[0]}", f"(u[1][{indices[0]}] & 7)"]
            )
        return (
            f"for (int {name} = {self.rng.randint(0, 1)}; {name} < {bound}; {name}++) {{\n"
            + "\n".join(body)
            + "\n}"
        )


def program(seed, kernels, is_irregular=False):
    rng = random.Random(seed)
    lines = ["#include <math.h>", "#include <stdio.h>", "#include <stdlib.h>"]
    for number in range(kernels):
        result = rng.choice(["0", "s", "s", "s + t + (int)(1000 * x) + (int)(1000 * y)"])
        lines += [
            f"unsigned kernel{number}(int n, int m, int l, {_PARAMETERS})",
            "{\nfloat x = 0.25f, y = -0.5f; unsigned s = 3, t = 9;",
            _Nest(rng, is_irregular).loop([], rng.choice([1, 2, 2, 2, 3])),
            f"return {result};\n}}",
        ]
    names = "".join(f"kernel{number}, " for number in range(kernels))
    return "\n".join([*lines, f"__typeof__(kernel0) *volatile kernels[] = {{ {names}0 }};", _MAIN])
