/* The simulated array, cycle by cycle. A register holds a value for one cycle, so only a routed value arrives. */
#include "cgra_machine.h"

typedef float __attribute__((vector_size(16), may_alias)) float_quad;
typedef int32_t __attribute__((vector_size(16), may_alias)) signed_quad;

/* A form's value in the first lane, after which it moves on to the next iteration. */
static inline uint64_t advanced(cgra_form *form, const cgra_iteration *it)
{
    const uint64_t value = form->fields[CGRA_FORM_START];
    if (it->last_from)
        form->fields[CGRA_FORM_START] += form->fields[it->last_from - 1];
    return value;
}

static void read_counters(const cgra_machine *m, cgra_unit *unit, const cgra_iteration *it, cgra_quad *out)
{
    uint64_t a = advanced(&unit->forms[0], it), b = advanced(&unit->forms[1], it);
    for (int lane = 0; lane < m->config->lanes; lane++) {
        cgra_set_lane(m, out, lane, unit->is.opcode == CGRA_INDEX ? a : pglc_cgra_operate(&unit->is, a, b, 0));
        a += unit->forms[0].fields[CGRA_LANE_STEP];
        b += unit->forms[1].fields[CGRA_LANE_STEP];
    }
}

/* Lanes that want one word share it. A bank gives a port one word in a cycle. */
static __attribute__((noinline)) int8_t extra_cycles(const cgra_config *config, uint64_t address, uint64_t step, int lanes)
{
    const uint64_t word = (uint64_t)config->word_bytes;
    int8_t wanted[64] = { 0 }, most = 0;
    for (int lane = 0; lane < lanes; lane++, address += step)
        if (!lane || address / word != (address - step) / word) {
            int8_t count = ++wanted[address / word & (uint64_t)(config->banks - 1)];
            most = count > most ? count : most;
        }
    return (int8_t)(most - 1);
}

/* Any bits above an element's own are set afterwards. */
static inline uint64_t read_value(const uint8_t *place, int bytes)
{
    uint64_t value = 0;
    if (bytes == 4)
        memcpy(&value, place, 4);
    else if (bytes == 8)
        memcpy(&value, place, 8);
    else if (bytes == 2)
        memcpy(&value, place, 2);
    else
        value = *place;
    return value;
}

static inline void write_value(uint8_t *place, uint64_t value, int bytes)
{
    if (bytes == 4)
        memcpy(place, &value, 4);
    else if (bytes == 8)
        memcpy(place, &value, 8);
    else if (bytes == 2)
        memcpy(place, &value, 2);
    else
        *place = (uint8_t)value;
}

static inline int bytes_of(const cgra_instruction *is) { return 1 << (is->flags / CGRA_SIZE & 3); }

static inline uint64_t stored(const cgra_machine *m, const cgra_instruction *is, const cgra_quad *values, int lane)
{
    return cgra_lane(m, values, lane) & (is->bits == 1 ? 1 : ~UINT64_C(0));
}

/* This and the next return the cycles for which the array stalls, which never depend on data. */
static int64_t access_outside(cgra_machine *m, const cgra_unit *unit, uint64_t address, int lanes, const cgra_quad *const in[3], cgra_quad *out)
{
    const cgra_instruction *is = &unit->is;
    const cgra_word *wanted = (const cgra_word *)in[0];
    const int bytes = bytes_of(is);
    for (int lane = 0; lane < lanes; lane++, address += unit->forms[0].fields[CGRA_LANE_STEP]) {
        const uint64_t index = cgra_lane(m, in[1], lane);
        uint8_t *place = (uint8_t *)(uintptr_t)(address + (is->mode & CGRA_UNSIGNED ? (uint32_t)index : index) * unit->scale);
        if (is->opcode == CGRA_LOAD)
            cgra_set_lane(m, out, lane, wanted[lane] ? read_value(place, bytes) : 0);
        else if (wanted[lane] && cgra_may_write(m, place, bytes))
            write_value(place, stored(m, is, in[2], lane), bytes);
    }
    for (int lane = 1; !(is->flags & CGRA_IN_LANES) && lane < m->config->lanes; lane++)
        cgra_set_lane(m, out, lane, cgra_lane(m, out, 0));
    return 1 + lanes * cgra_beat_cycles(m->config, cgra_whole_bursts(m->config, bytes)) + (is->opcode == CGRA_LOAD ? m->config->external_latency : 0);
}

static inline int64_t access_scratchpad(cgra_machine *m, cgra_unit *unit, uint64_t address, int lanes, const cgra_quad *const in[3], cgra_quad *out)
{
    const cgra_instruction *is = &unit->is;
    const int bytes = bytes_of(is);
    const int64_t step = (int64_t)unit->forms[0].fields[CGRA_LANE_STEP];
    int8_t *stall = &unit->conflicts[lanes == m->config->lanes][address & 7];
    if (*stall < 0)
        *stall = extra_cycles(m->config, address, (uint64_t)step, lanes);
    uint8_t *place = m->scratchpad + address;
    if (is->opcode == CGRA_STORE) {
        for (int lane = 0; lane < lanes; lane++, place += step)
            if (((const cgra_word *)in[0])[lane]) {
                write_value(place, stored(m, is, in[2], lane), bytes);
                m->dirty[place - m->scratchpad] = 1;
            }
    } else if (!step && bytes < 8) {
        const uint32_t value = (uint32_t)read_value(place, bytes);
        for (int64_t quad = 0; 4 * quad < lanes; quad++)
            out[quad] = (cgra_quad){ value, value, value, value };
    } else if (bytes == 4) {
        for (int lane = 0; lane < lanes; lane++, place += step)
            ((cgra_word *)out)[lane] = (uint32_t)read_value(place, 4);
    } else {
        for (int lane = 0; lane < lanes; lane++, place += step)
            cgra_set_lane(m, out, lane, read_value(place, bytes));
    }
    return *stall;
}

/* The open level ends once no lane goes on. The iterations that were started meanwhile have no say. */
static void halt(cgra_machine *m, const cgra_iteration *it, const cgra_word *goes_on)
{
    for (int lane = 0; lane < it->active; lane++)
        if (goes_on[lane])
            return;
    m->is_halted |= it->round == m->round;
}

/* A lane that the last vector leaves out keeps the state that it had one vector earlier. */
static void capture(const cgra_machine *m, const cgra_unit *unit, const cgra_iteration *it, const cgra_quad *out)
{
    for (int lane = 0; lane < (m->config->lane_level ? m->config->lanes : it->active); lane++)
        cgra_set_lane(m, unit->state, lane, cgra_lane(m, out, lane));
}

#define EACH_QUAD(value)                  \
    for (int64_t q = 0; q < quads; q++)   \
        out[q] = (cgra_quad)(value);      \
    return true

/* The commonest operations, four lanes at a time. */
static inline bool did_quads(int opcode, int64_t quads, const cgra_quad *a, const cgra_quad *b, const cgra_quad *c, cgra_quad *out)
{
    switch (opcode) {
    case CGRA_MOVE: EACH_QUAD(a[q]);
    case CGRA_ADD: EACH_QUAD(a[q] + b[q]);
    case CGRA_SUB: EACH_QUAD(a[q] - b[q]);
    case CGRA_MUL: EACH_QUAD(a[q] * b[q]);
    case CGRA_AND: EACH_QUAD(a[q] & b[q]);
    case CGRA_OR: EACH_QUAD(a[q] | b[q]);
    case CGRA_XOR: EACH_QUAD(a[q] ^ b[q]);
    case CGRA_SELECT: EACH_QUAD((a[q] & b[q]) | (~a[q] & c[q]));
    case CGRA_FADD: EACH_QUAD((float_quad)a[q] + (float_quad)b[q]);
    case CGRA_FSUB: EACH_QUAD((float_quad)a[q] - (float_quad)b[q]);
    case CGRA_FMUL: EACH_QUAD((float_quad)a[q] * (float_quad)b[q]);
    default: return false;
    }
}

static inline int64_t issue(cgra_machine *m, cgra_unit *unit, const cgra_iteration *it, const cgra_quad *now, cgra_quad *out)
{
    const cgra_instruction *is = &unit->is;
    const int lanes = m->config->lanes, quads = (lanes + 3) / 4;
    const cgra_quad *in[3];
    for (int at = 0; at < 3; at++) {
        const cgra_input *input = it->first_from < (is->levels >> 4 * at & 15) ? &unit->first[at] : &unit->later[at];
        in[at] = input->fixed ? input->fixed : now + input->place;
    }
    const uint32_t undefined = m->undo ? pglc_cgra_undefined(m, unit, it, in) : 0;
    if (cgra_has_failed(m))
        return 0;
    int64_t stall = 0;
    if (is->opcode >= CGRA_LOAD) {
        const uint64_t address = advanced(&unit->forms[0], it);
        const int accessed = cgra_lanes_accessed(m, is, it);
        if (accessed)
            stall = is->flags & CGRA_EXTERNAL ? access_outside(m, unit, address, accessed, in, out) : access_scratchpad(m, unit, address, accessed, in, out);
    } else if (unit->is_wide || !did_quads(is->opcode, quads, in[0], in[1], in[2], out)) {
        if (is->opcode == CGRA_INDEX || is->opcode == CGRA_COMPARE)
            read_counters(m, unit, it, out);
        else if (is->opcode == CGRA_HALT)
            halt(m, it, (const cgra_word *)in[0]);
        else
            for (int lane = 0; lane < lanes; lane++)
                cgra_set_lane(m, out, lane, is->opcode == CGRA_LAST ? -(uint64_t)(it->last_from <= is->mode)
                              : pglc_cgra_operate(is, cgra_lane(m, in[0], lane), cgra_lane(m, in[1], lane), cgra_lane(m, in[2], lane)));
    }
    for (int q = 0; is->bits < 32 && q < quads; q++)
        out[q] = (cgra_quad)((signed_quad)(out[q] << (32 - is->bits)) >> (32 - is->bits));
    for (int q = 0; m->high && is->bits < 64 && q < quads; q++)
        out[m->high + q] = is->bits <= 32 ? (cgra_quad)((signed_quad)out[q] >> 31)
                                          : (cgra_quad)((signed_quad)(out[m->high + q] << (64 - is->bits)) >> (64 - is->bits));
    if (m->undo)
        out[m->quads - 1] = (cgra_quad){ undefined };
    if (it->captures && unit->state)
        capture(m, unit, it, out);
    return stall;
}

/* Describes the next iteration, and steps the counters. Returns whether the run has more. */
static inline bool start_iteration(cgra_machine *m, cgra_run *run, cgra_iteration *it)
{
    const cgra_start *start = &m->start;
    int first = m->config->levels, last = first;
    while (first && !m->counters[first - 1])
        first--;
    while (last && (last - 1 == start->open_level ? m->is_halted : m->counters[last - 1] == start->last[last - 1]))
        last--;
    const bool is_short = start->lane_level < 0 || m->counters[start->lane_level] == start->last[start->lane_level];
    const bool ends = !last || (last <= run->level + 1 && !--run->steps), drains = ends || last <= start->drained_levels;
    *it = (cgra_iteration){ m->round, first, last, is_short ? start->last_lanes : m->config->lanes, true, drains || (!start->lane_level && last <= 1) };
    for (int level = last; level < m->config->levels; level++)
        m->counters[level] = 0;
    if (last)
        m->counters[last - 1]++;
    m->round += m->is_halted;
    m->is_halted = false;
    m->bubbles = drains ? start->stages - 1 : 0;
    return !ends;
}

/* In a bubble, an instruction that makes a state gives the last value again, and so keeps it on its routes. */
static inline int64_t step(cgra_machine *m, int64_t slot, int64_t newest)
{
    const int64_t quads = m->quads, row = m->registers * quads, cycle = m->cycle++;
    const cgra_quad *now = m->file + (cycle & m->history_mask) * row;
    cgra_quad *next = m->file + ((cycle + 1) & m->history_mask) * row;
    int64_t stalls = 0;
    for (const cgra_wire *wire = m->wires + m->wire_starts[slot], *last = m->wires + m->wire_starts[slot + 1]; wire < last; wire++)
        for (int64_t q = 0; q < quads; q++)
            next[wire->to + q] = now[wire->from + q];
    for (cgra_unit *unit = m->units + m->unit_starts[slot], *last = m->units + m->unit_starts[slot + 1]; unit < last; unit++) {
        const cgra_iteration *it = &m->flight[(newest - unit->is.stage) & m->stage_mask];
        cgra_quad *out = m->file + ((cycle + unit->latency) & m->history_mask) * row + unit->result;
        if (it->is_real)
            stalls += issue(m, unit, it, now, out);
        else if (unit->state)
            memcpy(out, unit->state, (size_t)quads * sizeof *out);
    }
    return stalls;
}

int64_t pglc_cgra_iterate(cgra_machine *m, cgra_run run)
{
    const int64_t ii = m->start.ii;
    int64_t periods = 0, iterations = 0, stalls = 0;
    /* The counters settle each iteration in the cycle before it starts, so a halt in that cycle comes too late. */
    for (bool more = true, is_first = true; !cgra_has_failed(m); is_first = false, periods++) {
        const int64_t newest = m->newest;
        for (int64_t slot = 0; !is_first && slot < ii - 1; slot++)
            stalls += step(m, slot, newest);
        const bool goes_on = more || m->bubbles;
        cgra_iteration *it = &m->flight[(m->newest += goes_on) & m->stage_mask];
        if (m->bubbles) {
            m->bubbles--;
            it->is_real = false;
        } else if (more) {
            more = start_iteration(m, &run, it);
            iterations++;
        }
        if (!is_first)
            stalls += step(m, ii - 1, newest);
        if (!goes_on)
            break;
    }
    m->port->steady_cycles += iterations * ii;
    m->port->drain_cycles += (periods - iterations) * ii;
    m->port->stall_cycles += stalls;
    return periods * ii + stalls;
}
