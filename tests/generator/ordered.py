"""Loops with much independent work, and a little that must stay in order."""

from tests.generator.loops import loop
from tests.generator.model import REALS, UNSIGNED


def pairs(k):
    """Each pair of particles is visited once, and both are updated. A near miss moves one as well."""
    real, size = k.pick(REALS), k.size()
    k.line(f"int w = MIN(MAX({size.signed}, 0), 90);")
    if k.chance(0.6):
        k.line(f"struct {{ {real.name} x, y, m, fx, fy; }} *all = calloc(w + 1, sizeof *all);")
        form = "all[{1}].{0}"
    else:
        k.line(f"{real.name} *all = calloc(5 * w + 1, sizeof *all);")
        k.line(f"{real.name} *x = all, *y = x + w, *m = y + w, *fx = m + w, *fy = fx + w;")
        form = "{0}[{1}]"
    at = form.format
    k.line(
        f"for (int i = 0; i < w; i++) {at('x', 'i')} = i * 7 % 11, {at('y', 'i')} = {at('m', 'i')} = i % 5;"
    )
    updates = [f"{at('f' + axis, j)} {sign}= f * d{axis};" for axis in "xy" for j, sign in ("i+", "j-")]
    if k.near_miss():
        updates.append(f"{at(k.pick('xym'), k.pick('ij'))} += f / 4096;")
    k.rng.shuffle(updates)
    cutoff = k.pick(["", "", "if (r < 40)"])
    with k.block(f"for (int i = 0; i < w; i++) for (int j = {k.pick(['i + 1', 'i', '0'])}; j < w; j++)"):
        k.line(f"{real.name} dx = {at('x', 'j')} - {at('x', 'i')}, dy = {at('y', 'j')} - {at('y', 'i')};")
        k.line(f"{real.name} r = dx * dx + dy * dy + 1, f = {at('m', 'j')} / {real.function('sqrt')}(r) / r;")
        k.line(f"{cutoff} {{ {' '.join(updates)} }}")
    total = k.result(real, "0")
    k.line(f"for (int i = 0; i < w; i++) {total} = {total} / 2 + {at('fx', 'i')} - {at('fy', 'i')};")
    k.line("free(all);")


def compaction(k):
    """A search decides which items are kept. A near miss lets it look at what has been kept."""
    size = k.size()
    k.line(f"unsigned *kept = calloc(MAX({size.signed}, 0) * 2 + 1, sizeof *kept), count = 0, last = 1;")
    with loop(k, size) as item:
        k.line(f"unsigned v = {item.signed} * 2654435761u >> 20, d = 2;")
        with k.block(k.pick(["", "if (v % 4)", "if (v > 900)"])):
            if k.near_miss():
                k.line(k.pick(["v += kept[count / 2] % 3;", "v += count % 2;", "v ^= last % 2;"]))
            k.line("while (d * d <= v && v % d) d++;")
            keep = k.pick(["kept[count++] = v;", "kept[++count] = last = v / d;", "last = last * 3 + d;"])
            other = k.pick(["", "", "else kept[count++] = d;", "else last += d;"])
            k.line(f"if ({k.pick(['d * d > v', 'd % 2', 'd > 5'])}) {keep} {other}")
    total = k.result(UNSIGNED, "0")
    k.line(f"for (unsigned j = 0; j <= count; j++) {total} = {total} * 33 + kept[j] + last;")
    k.line("free(kept);")


def residuals(k):
    """A sweep of a grid sums something of each cell. A near miss works in place, or reads the sum."""
    real, size = k.pick(REALS), k.size()
    k.line(
        f"int h = MIN(MAX({size.signed}, 0), 150), w = {k.pick(['h', 'h / 4 + 3', '37', 'h % 3 * 1100'])};"
    )
    k.line(f"{real.name} *old = calloc(2 * h * w + 1, sizeof *old), *new = old + h * w;")
    k.line("for (int i = 0; i < h * w; i++) old[i] = i * 7 % 11;")
    total, miss = k.result(real, "0"), k.pick(["in place", "reads"]) if k.near_miss() else None
    fed_back = f"({total} > 99)" if miss == "reads" else "0"
    with k.block("for (int i = 1; i < h - 1; i++) for (int j = 1; j < w - 1; j++)"):
        around = "old[i * w + j - 1] + old[i * w + j + 1] + old[(i - 1) * w + j] + old[(i + 1) * w + j]"
        k.line(
            f"{real.name} v = ({around}) / {real.function('sqrt')}(i + 3 * j), d = v / 3 - old[i * w + j];"
        )
        k.line(f"{'old' if miss == 'in place' else 'new'}[i * w + j] = v / 8 + {fed_back};")
        k.line(k.pick([f"{total} += d * d;", f"if (d > 0) {total} += d;", f"{total} = {total} / 2 + d;"]))
    k.line(f"for (int i = 0; i < 2 * h * w; i++) {total} += old[i];")
    k.line("free(old);")
