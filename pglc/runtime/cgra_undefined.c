/* Follows the results of conversions and shifts that are out of range. C leaves them undefined, and in the plain
 * build they depend on whether clang vectorised the loop. So if one is used, the original loop must run.
 *
 * The array works out both sides of a branch, so making such a value is no fault. This is the simulator's own
 * bookkeeping, and takes no cycles: after its lanes, each register has a mask of those that are undefined. */
#include "cgra_machine.h"

static uint32_t first_lanes(int count) { return (uint32_t)((UINT64_C(1) << count) - 1); }

static uint32_t lanes_with(const cgra_machine *m, const cgra_quad *value, uint64_t word)
{
    uint32_t found = 0;
    for (int lane = 0; lane < m->config->lanes; lane++)
        found |= (uint32_t)(cgra_lane(m, value, lane) == word) << lane;
    return found;
}

static uint32_t lanes_out_of_range(const cgra_machine *m, const cgra_instruction *is, const cgra_quad *const in[3])
{
    const bool is_signed = is->opcode == CGRA_FPTOSI, converts = is_signed || is->opcode == CGRA_FPTOUI;
    const double end = 2 * (double)(UINT64_C(1) << (is->bits - 1)) / (1 + is_signed);
    uint32_t found = 0;
    for (int lane = 0; lane < m->config->lanes; lane++) {
        const uint64_t word = cgra_lane(m, in[!converts], lane);
        const double value = is->mode & CGRA_WIDE ? cgra_double(word) : cgra_float(word);
        const bool fits = converts ? __builtin_isgreater(value, is_signed ? -end - 1 : -1) && __builtin_isless(value, end) : word < is->bits;
        found |= (uint32_t)!fits << lane;
    }
    return found;
}

uint32_t pglc_cgra_undefined(const cgra_machine *m, const cgra_unit *unit, const cgra_iteration *it, const cgra_quad *const in[3])
{
    const cgra_instruction *is = &unit->is;
    uint32_t of[3] = { 0 };
    for (int at = 0; at < 3; at++)
        of[at] = in[at][m->quads - 1][0];
    uint32_t found = of[0] | of[1] | of[2];
    switch (is->opcode) {
    case CGRA_SHL:
    case CGRA_LSHR:
    case CGRA_ASHR:
    case CGRA_FPTOSI:
    case CGRA_FPTOUI: found |= lanes_out_of_range(m, is, in); break;
    case CGRA_AND:
    case CGRA_OR: /* which join the conditions of nested branches */
        for (int at = 0; found && at < 2; at++)
            found &= of[at] | ~lanes_with(m, in[at], is->opcode == CGRA_AND ? 0 : ~UINT64_C(0));
        break;
    case CGRA_SELECT:
        if (found)
            found = of[0] | (of[1] & ~lanes_with(m, in[0], 0)) | (of[2] & ~lanes_with(m, in[0], ~UINT64_C(0)));
        break;
    case CGRA_LOAD:
    case CGRA_STORE:
        if (found && (is->flags & CGRA_EXTERNAL || is->opcode == CGRA_STORE) &&
            ((of[0] | (found & ~lanes_with(m, in[0], 0))) & first_lanes(cgra_lanes_accessed(m, is, it))))
            m->undo->has_failed = true;
        found = 0;
    }
    if (((it->captures && unit->state) || is->opcode == CGRA_HALT) && (found & first_lanes(it->active)))
        m->undo->has_failed = true;
    return found;
}
