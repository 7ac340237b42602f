"""Valid programs that are extreme in one way each. `size` scales that way."""

_PROGRAM = """#include <stdio.h>
unsigned a[20000], b[20000];
%s
__attribute__((noinline)) void kernel(int n) { %s }
int main(int argc, char **argv) {
    for (int i = 0; i < 20000; i++) b[i] = i * i, a[i] = i ^ b[i / 2] ^ a[i / 3];
    kernel(argc * 9000);
    unsigned hash = 0;
    for (int i = 0; i < 20000; i++) hash = hash * 31 + a[i];
    printf("%%u\\n", hash);
}
"""
# A recursive function gets no coarse loop, so the remark says why its nest was refused.
_RECURSION = "if (n > 5000) kernel(n / 2), a[0]++;"


def _each(size, pattern):
    return "".join(pattern.format(k=k, next=k + 1) for k in range(size))


def _in_loop(body, helpers=""):
    return _PROGRAM % (helpers, f"for (int i = 0; i < n; i++) {{ unsigned v = b[i]; {body} a[i] = v; }}")


def deep_nest(size, after=""):
    loops = _each(size, "for (int i{k} = 0; i{k} < 1 + n / 8999 * ({k} < 9); i{k}++)\n")
    return _PROGRAM % ("", f"{loops} a[{_each(size, 'i{k} + ')} 1] += b[i0]; {after}")


def deep_nest_in_recursion(size):
    return deep_nest(size, _RECURSION)


def long_chain(size):
    return _in_loop(_each(size, "v = v * v + {k};\n"))


def shared_terms(size):
    """As a tree, its subscript has 2^size leaves."""
    return _in_loop(f"long j = i; {_each(size, 'j = (j + j * n + {k}) % 9000;')} v = b[j];")


def many_branches(size):
    return _in_loop(_each(size, "if (v % 7 == {k} % 5) v += b[i + {k}]; else a[i] ^= v++;\n"))


def nested_branches(size):
    return _in_loop(_each(size, "if (v % 97 != {k}) {{ v += b[i + {k}];\n") + "}" * size)


def many_cases(size):
    return _in_loop(f"switch (v % {size}) {{ {_each(size, 'case {k}: v = v * {k} + b[i + {k}]; break;')} }}")


def many_pointers(size):
    pointers = _each(size, "unsigned *p{k} = a + {k} % 2 * 10000;\n")
    return _in_loop(_each(size, "p{k}[i] += v++;\n"), pointers)


def many_accesses(size):
    stores = _each(size, "a[i * 90 + j + {k}] += a[i * 90 + 90 + j + {next}];\n")
    loops = "for (int i = 0; i < n / 90; i++) for (int j = 0; j < n / 100; j++)"
    return _PROGRAM % ("", f"{loops} {{ {stores} }}")


def many_inner_loops(size):
    return _in_loop(_each(size, "for (int j = 0; j < n / 999; j++) v += b[i + j + {k}] * v;\n"))


def divided_subscripts(size):
    subscript = _each(size, "(i + {next} * j) / ({k} + 2) % ({k} + 5) + ")
    loops = "for (int i = 0; i < n / 90; i++) for (int j = 0; j < n / 90; j++)"
    return _PROGRAM % ("", f"{loops} a[{subscript} j] += a[{subscript} i];")


def doubling_helpers(size):
    """Inlined, they would have 2^size calls."""
    helpers = "static unsigned f0(unsigned v) { return v * v + 1; }\n"
    helpers += _each(
        size, "static unsigned f{next}(unsigned v) {{ return v % 9 ? v : f{k}(v + 1) ^ f{k}(v / 2); }}\n"
    )
    return _in_loop(f"v = f{size}(v);", helpers)


def many_loops(size):
    return _PROGRAM % ("", _each(size, "for (int i = 0; i < n; i++) a[i + {k}] += b[i] / ({k} + 3);\n"))


def many_functions(size):
    function = "void f{k}(int n) {{ for (int i = 0; i < n; i++) a[i] += b[i + {k}] / ({k} + 3); }}\n"
    return _PROGRAM % (_each(size, function), "f0(n);")


def large_table(size):
    return _in_loop(f"v += table[v % {size}];", f"const unsigned table[] = {{ {_each(size, '{k}, ')} }};")
