/* The array, cycle by cycle. A register holds a value for one cycle, so only a routed value arrives. */
#include "cgra_machine.h"

typedef float __attribute__((vector_size(16), may_alias)) float_quad;
typedef int32_t __attribute__((vector_size(16), may_alias)) signed_quad;

static float as_float(uint32_t word) { return (union { uint32_t word; float value; }){ word }.value; }
static uint32_t as_word(float value) { return (union { float value; uint32_t word; }){ value }.word; }

/* Neither may call libm. A kernel fuses only if its program was built for a CPU that can. */
#if defined(__x86_64__)
static float root(float x) { __asm__("sqrtss %0, %0" : "+x"(x)); return x; }
static float fused(float a, float b, float c) { __asm__ volatile("vfmadd231ss %2, %1, %0" : "+x"(c) : "x"(a), "x"(b)); return c; }
#else
static float root(float x) { __asm__("fsqrt %s0, %s0" : "+w"(x)); return x; }
static float fused(float a, float b, float c) { __asm__("fmadd %s0, %s1, %s2, %s0" : "+w"(c) : "w"(a), "w"(b)); return c; }
#endif

static uint32_t compared(int32_t mode, int64_t a, int64_t b)
{
    bool less = mode & CGRA_UNSIGNED ? (uint64_t)a < (uint64_t)b : a < b;
    return -(uint32_t)!!(mode & (less ? CGRA_LESS : a == b ? CGRA_EQUAL : CGRA_GREATER));
}

/* A predicate may have switched the operation off, so nothing traps. */
static __attribute__((noinline)) uint32_t one_lane(const cgra_instruction *is, uint32_t a, uint32_t b, uint32_t c)
{
    const int32_t x = (int32_t)a, y = (int32_t)b;
    const float f = as_float(a), g = as_float(b);
    switch (is->opcode) {
    case CGRA_SHL: return a << (b & 31);
    case CGRA_LSHR: return a >> (b & 31);
    case CGRA_ASHR: return (uint32_t)(x >> (b & 31));
    case CGRA_SMIN: return x < y ? a : b;
    case CGRA_SMAX: return x > y ? a : b;
    case CGRA_UMIN: return a < b ? a : b;
    case CGRA_UMAX: return a > b ? a : b;
    case CGRA_ABS: return x < 0 ? -a : a;
    case CGRA_ICMP: return compared(is->mode, x, y);
    case CGRA_SDIV: return b ? (uint32_t)((int64_t)x / y) : 0;
    case CGRA_SREM: return b ? (uint32_t)((int64_t)x % y) : 0;
    case CGRA_UDIV: return b ? a / b : 0;
    case CGRA_UREM: return b ? a % b : 0;
    case CGRA_FMA: return as_word(fused(f, g, as_float(c)));
    case CGRA_FDIV: return as_word(f / g);
    case CGRA_SQRT: return as_word(root(f));
    case CGRA_MINNUM: return __builtin_isnan(f) || __builtin_isless(g, f) ? b : a;
    case CGRA_MAXNUM: return __builtin_isnan(f) || __builtin_isgreater(g, f) ? b : a;
    case CGRA_FCMP:
        return -(uint32_t)!!(is->mode & (__builtin_isunordered(f, g) ? CGRA_UNORDERED : f < g ? CGRA_LESS : f > g ? CGRA_GREATER : CGRA_EQUAL));
    case CGRA_SITOFP: return as_word((float)x);
    case CGRA_UITOFP: return as_word((float)a);
    case CGRA_FPTOSI: return __builtin_isless(__builtin_fabsf(f), 0x1p31f) ? (uint32_t)(int32_t)f : 1u << 31;
    case CGRA_FPTOUI: return __builtin_isless(__builtin_fabsf(f), 0x1p63f) ? (uint32_t)(int64_t)f : 0;
    default: return 0;
    }
}

static inline uint64_t form_at(const cgra_machine *m, const int64_t *form, const cgra_iteration *it)
{
    uint64_t value = (uint64_t)form[0];
    for (int level = 0; level < m->config->levels; level++)
        value += (uint64_t)form[1 + level] * (uint64_t)it->counters[level];
    return value;
}

static void read_counters(const cgra_machine *m, const cgra_unit *unit, const cgra_iteration *it, cgra_word *out)
{
    const int level = m->config->lane_level;
    uint64_t a = form_at(m, unit->forms[0], it), b = form_at(m, unit->forms[1], it);
    for (int lane = 0; lane < m->config->lanes; lane++) {
        out[lane] = unit->is.opcode == CGRA_INDEX ? (uint32_t)a : compared(unit->is.mode, (int64_t)a, (int64_t)b);
        if (level >= 0) {
            a += (uint64_t)unit->forms[0][1 + level];
            b += (uint64_t)unit->forms[1][1 + level];
        }
    }
}

/* Lanes that want one word share it. A bank gives a port one word in a cycle. */
static __attribute__((noinline)) int8_t extra_cycles(int64_t banks, uint64_t address, int64_t step, int lanes)
{
    int8_t wanted[64] = { 0 }, most = 0;
    for (int lane = 0; lane < lanes; lane++, address += (uint64_t)step)
        if (!lane || address / 4 != (address - (uint64_t)step) / 4) {
            int8_t count = ++wanted[address / 4 & (uint64_t)(banks - 1)];
            most = count > most ? count : most;
        }
    return (int8_t)(most - 1);
}

static inline uint32_t read_value(const uint8_t *place, int bytes)
{
    int32_t word;
    int16_t half;
    if (bytes == 4)
        return memcpy(&word, place, 4), (uint32_t)word;
    return bytes == 2 ? (memcpy(&half, place, 2), (uint32_t)half) : (uint32_t)(int8_t)*place;
}

static inline void write_value(uint8_t *place, uint32_t value, int bytes)
{
    if (bytes == 4)
        memcpy(place, &value, 4);
    else if (bytes == 2)
        memcpy(place, &value, 2);
    else
        *place = (uint8_t)value;
}

/* Returns the cycles for which the array stalls. Those depend on addresses in the scratchpad, never on data. */
static inline int64_t access_memory(cgra_machine *m, cgra_unit *unit, const cgra_iteration *it, const cgra_quad *const in[3], cgra_word *out)
{
    const cgra_config *config = m->config;
    const cgra_instruction *is = &unit->is;
    const int lanes = cgra_lanes_accessed(m, is, it), bytes = is->bytes;
    if (!lanes)
        return 0;
    const cgra_word *wanted = (const cgra_word *)in[0], *indices = (const cgra_word *)in[1], *values = (const cgra_word *)in[2];
    const bool is_store = is->opcode == CGRA_STORE, in_lanes = is->depth > config->lane_level;
    const int64_t step = unit->lane_step;
    const uint32_t kept = is->bits == 1 ? 1 : ~0u;
    uint64_t address = form_at(m, unit->forms[0], it);
    if (is->buffer < 0) {
        for (int lane = 0; lane < lanes; lane++, address += (uint64_t)step) {
            uint64_t index = is->mode & CGRA_UNSIGNED ? indices[lane] : (uint64_t)(int32_t)indices[lane];
            uint8_t *place = (uint8_t *)(uintptr_t)(address + index * (uint64_t)unit->scale);
            if (!is_store)
                out[lane] = wanted[lane] ? read_value(place, bytes) : 0;
            else if (wanted[lane] && cgra_may_write(m, place, bytes))
                write_value(place, values[lane] & kept, bytes);
        }
        return (is_store ? 0 : config->external_latency) +
               pglc_ceil_div((int64_t)(in_lanes ? lanes : 1) * config->burst_bytes, config->dma_bytes_per_cycle);
    }
    int8_t *stall = &unit->conflicts[lanes == config->lanes][address & 3];
    if (*stall < 0)
        *stall = extra_cycles(config->banks, address, step, lanes);
    uint8_t *place = m->scratchpad + address;
    if (is_store) {
        for (int lane = 0; lane < lanes; lane++, place += step)
            if (wanted[lane]) {
                write_value(place, values[lane] & kept, bytes);
                m->dirty[place - m->scratchpad] = 1;
            }
    } else if (!step) {
        const uint32_t value = read_value(place, bytes);
        for (int64_t quad = 0; quad < m->quads; quad++)
            ((cgra_quad *)out)[quad] = (cgra_quad){ value, value, value, value };
    } else if (bytes == 4) {
        for (int lane = 0; lane < lanes; lane++, place += step)
            out[lane] = read_value(place, 4);
    } else {
        for (int lane = 0; lane < lanes; lane++, place += step)
            out[lane] = read_value(place, bytes);
    }
    return *stall;
}

static void capture(cgra_machine *m, const cgra_unit *unit, const cgra_iteration *it, const cgra_quad *out)
{
    const size_t lanes = (size_t)(m->config->lane_level ? m->config->lanes : it->active);
    for (int state = 0; state < m->config->states; state++)
        if (&m->units[cgra_states(m->config)[state].instruction] == unit)
            memcpy(m->next_states + state * m->quads, out, 4 * lanes);
}

#define EACH_QUAD(value)                  \
    for (int64_t q = 0; q < quads; q++)   \
        out[q] = (cgra_quad)(value);      \
    break

static inline int64_t issue(cgra_machine *m, cgra_unit *unit, const cgra_iteration *it, const cgra_quad *now, cgra_quad *out)
{
    const cgra_instruction *is = &unit->is;
    const int64_t quads = m->quads;
    const cgra_quad *in[3] = { now, now, now };
    for (int at = 0; at < unit->arity; at++) {
        const cgra_input *input = it->first_from <= is->operands[at].level ? &unit->first[at] : &unit->later[at];
        in[at] = input->fixed ? input->fixed : input->state && it->starts_run ? input->state : now + input->place;
    }
    const cgra_quad *a = in[0], *b = in[1], *c = in[2];
    const uint32_t undefined = m->undo ? pglc_cgra_undefined(m, unit, it, in) : 0;
    if (cgra_has_failed(m))
        return 0;
    int64_t stall = 0;
    switch (is->opcode) {
    case CGRA_MOVE: EACH_QUAD(a[q]);
    case CGRA_ADD: EACH_QUAD(a[q] + b[q]);
    case CGRA_SUB: EACH_QUAD(a[q] - b[q]);
    case CGRA_MUL: EACH_QUAD(a[q] * b[q]);
    case CGRA_AND: EACH_QUAD(a[q] & b[q]);
    case CGRA_OR: EACH_QUAD(a[q] | b[q]);
    case CGRA_XOR: EACH_QUAD(a[q] ^ b[q]);
    case CGRA_SELECT: EACH_QUAD((a[q] & b[q]) | (~a[q] & c[q]));
    case CGRA_LAST: EACH_QUAD((cgra_quad){ 0 } - (uint32_t)(it->last_from <= is->mode));
    case CGRA_FADD: EACH_QUAD((float_quad)a[q] + (float_quad)b[q]);
    case CGRA_FSUB: EACH_QUAD((float_quad)a[q] - (float_quad)b[q]);
    case CGRA_FMUL: EACH_QUAD((float_quad)a[q] * (float_quad)b[q]);
    case CGRA_INDEX:
    case CGRA_COMPARE: read_counters(m, unit, it, (cgra_word *)out); break;
    case CGRA_LOAD:
    case CGRA_STORE: stall = access_memory(m, unit, it, in, (cgra_word *)out); break;
    default:
        for (int lane = 0; lane < m->config->lanes; lane++)
            ((cgra_word *)out)[lane] = one_lane(is, ((const cgra_word *)a)[lane], ((const cgra_word *)b)[lane], ((const cgra_word *)c)[lane]);
    }
    if (is->bits < 32 && is->opcode != CGRA_STORE)
        for (int64_t q = 0; q < quads; q++)
            out[q] = (cgra_quad)((signed_quad)(out[q] << (32 - is->bits)) >> (32 - is->bits));
    if (m->undo)
        out[quads - 1] = (cgra_quad){ undefined };
    if (it->captures && unit->has_states)
        capture(m, unit, it, out);
    return stall;
}

/* Describes the iteration at `counters`, and steps them. */
static inline void start_iteration(const cgra_machine *m, const cgra_tile *run, int64_t *counters, cgra_iteration *it)
{
    const int levels = m->config->levels, lane_level = m->config->lane_level;
    int first = levels, last = levels;
    while (first && !counters[first - 1])
        first--;
    while (last && counters[last - 1] + m->steps[last - 1] >= m->trips[last - 1])
        last--;
    it->first_from = first;
    it->last_from = last;
    it->active = lane_level < 0 ? 1 : (int32_t)pglc_min(m->config->lanes, m->trips[lane_level] - counters[lane_level]);
    bool carries = true;
    for (int level = levels; level--;) {
        it->counters[level] = counters[level];
        if (carries) {
            counters[level] += m->steps[level];
            carries = counters[level] >= run->start[level] + run->count[level];
            if (carries)
                counters[level] = run->start[level];
        }
    }
    /* A lane that the last vector leaves out has its final value one vector earlier. */
    it->captures = carries || (!lane_level && last <= 1);
}

int64_t pglc_cgra_run(cgra_machine *m, const cgra_tile *run)
{
    const int64_t ii = m->config->ii, quads = m->quads, row = m->registers * quads;
    int64_t counters[CGRA_LEVELS], iterations = 1, stalls = 0;
    for (int level = 0; level < m->config->levels; level++) {
        counters[level] = run->start[level];
        iterations *= pglc_ceil_div(run->count[level], m->steps[level]);
    }
    int64_t cycle = 0;
    const int64_t end = (iterations - 1) * ii + m->length;
    for (int64_t newest = 0, slot = 0; cycle < end && !cgra_has_failed(m); cycle++) {
        if (!slot && newest < iterations) {
            cgra_iteration *it = &m->flight[newest & m->stage_mask];
            start_iteration(m, run, counters, it);
            it->starts_run = !newest;
        }
        const cgra_quad *now = m->file + (cycle & m->history_mask) * row;
        cgra_quad *next = m->file + ((cycle + 1) & m->history_mask) * row;
        for (const cgra_wire *wire = m->wires + m->wire_starts[slot], *last = m->wires + m->wire_starts[slot + 1]; wire < last; wire++)
            for (int64_t q = 0; q < quads; q++)
                next[wire->to + q] = now[wire->from + q];
        for (cgra_unit *unit = m->units + m->unit_starts[slot], *last = m->units + m->unit_starts[slot + 1]; unit < last; unit++) {
            const int64_t iteration = newest - unit->stage;
            if ((uint64_t)iteration < (uint64_t)iterations) {
                cgra_quad *out = m->file + ((cycle + unit->is.latency) & m->history_mask) * row + unit->result;
                stalls += issue(m, unit, &m->flight[iteration & m->stage_mask], now, out);
            }
        }
        if (++slot == ii) {
            slot = 0;
            newest++;
        }
    }
    memcpy(m->states, m->next_states, (size_t)(m->config->states * quads) * sizeof(cgra_quad));
    m->session->steady_cycles += iterations * ii;
    m->session->drain_cycles += cycle - iterations * ii;
    m->session->stall_cycles += stalls;
    return cycle + stalls;
}
