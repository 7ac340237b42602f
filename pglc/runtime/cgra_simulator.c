/* The simulator as a device: it takes the driver's commands, loads records and moves data. */
#include "cgra_machine.h"

enum { PORTS_PER_TILE = 128, VALUES_PER_UNIT = 7 };

static int64_t power_of_two_above(int64_t value) { return INT64_C(2) << (63 - __builtin_clzll((uint64_t)value | 1)); }

static int32_t latency_of(const cgra_config *config, int opcode)
{
    if (opcode == CGRA_FDIV || opcode == CGRA_SQRT)
        return config->fpu_long_latency;
    if (opcode >= CGRA_FADD)
        return opcode >= CGRA_LOAD ? config->lsu_latency : config->fpu_latency;
    return opcode > CGRA_MUL ? config->mul_long_latency : opcode == CGRA_MUL ? config->mul_latency : config->alu_latency;
}

static bool is_wide(const cgra_instruction *is) { return is->bits > 32 || is->mode & CGRA_WIDE; }

uintptr_t pglc_cgra_build(cgra_machine *m, const cgra_config *config, cgra_undo *undo, uintptr_t next)
{
    const int64_t quads = pglc_ceil_div(config->lanes, 4);
    int64_t latency = 1;
    *m = (cgra_machine){ .config = config, .undo = undo, .stage_mask = power_of_two_above(config->stages) - 1 };
    for (const cgra_instruction *is = cgra_instructions(config); is < cgra_instructions(config) + config->instructions; is++) {
        latency = pglc_max(latency, latency_of(config, is->opcode));
        m->high = is_wide(is) ? quads : m->high;
    }
    m->quads = quads + m->high + !!undo;
    m->history_mask = power_of_two_above(latency) - 1;
    const int64_t most_registers = 7 * (int64_t)config->instructions + 2 * (int64_t)config->routes;
    m->units = cgra_take(&next, config->instructions, sizeof *m->units);
    m->wires = cgra_take(&next, config->routes, sizeof *m->wires);
    m->unit_starts = cgra_take(&next, config->ii + 1, sizeof(int32_t));
    m->wire_starts = cgra_take(&next, config->ii + 1, sizeof(int32_t));
    m->names = cgra_take(&next, most_registers, sizeof(int32_t));
    m->flight = cgra_take(&next, m->stage_mask + 1, sizeof *m->flight);
    m->file = cgra_take(&next, (m->history_mask + 1) * most_registers * m->quads, sizeof(cgra_quad));
    m->values = cgra_take(&next, VALUES_PER_UNIT * config->instructions * m->quads, sizeof(cgra_quad));
    m->scratchpad = cgra_take(&next, config->scratchpad_bytes, 1);
    m->dirty = cgra_take(&next, config->scratchpad_bytes, 1);
    return next;
}

/* -1 beyond the edge, where nothing drives a port. */
static int32_t neighbour(const cgra_config *config, int32_t tile, int32_t direction)
{
    const int32_t row = tile / config->columns + (direction == 2) - (direction == 0);
    const int32_t column = tile % config->columns + (direction == 1) - (direction == 3);
    return row < 0 || row >= config->rows || column < 0 || column >= config->columns ? -1 : row * config->columns + column;
}

/* The place in the file of the register that a tile writes through a port. Unused ones take no space. */
static int32_t written_through(cgra_machine *m, int32_t tile, int32_t port)
{
    const int32_t name = tile * PORTS_PER_TILE + port;
    int32_t at = 0;
    while (at < m->registers && m->names[at] != name)
        at++;
    if (at == m->registers)
        m->names[m->registers++] = name;
    return at * (int32_t)m->quads;
}

/* The wiring of the mesh. */
static int32_t read_through(cgra_machine *m, int32_t tile, int32_t port)
{
    const int32_t tracks = m->config->tracks, direction = (port - CGRA_LINKS) / tracks;
    if (port == CGRA_OWN_RESULT || port >= CGRA_LINKS + 4 * tracks)
        return written_through(m, tile, port);
    if (port < CGRA_LINKS)
        return written_through(m, neighbour(m->config, tile, port - CGRA_NEIGHBOUR_RESULTS), CGRA_OWN_RESULT);
    return written_through(m, neighbour(m->config, tile, direction), CGRA_LINKS + (direction ^ 2) * tracks + (port - CGRA_LINKS) % tracks);
}

static void fill(const cgra_machine *m, cgra_quad *value, int lanes, uint64_t word)
{
    for (int lane = 0; lane < lanes; lane++)
        cgra_set_lane(m, value, lane, word);
}

static cgra_input input_for(cgra_machine *m, int32_t tile, int source, cgra_quad *own)
{
    if (source < CGRA_ZERO)
        return (cgra_input){ read_through(m, tile, source), NULL };
    if (source == CGRA_ONES)
        fill(m, own, m->config->lanes, ~UINT64_C(0));
    return (cgra_input){ 0, own };
}

static void load_unit(cgra_machine *m, cgra_unit *unit, const cgra_instruction *is)
{
    cgra_quad *own = m->values + (unit - m->units) * VALUES_PER_UNIT * m->quads;
    memset(own, 0, (size_t)(VALUES_PER_UNIT * m->quads) * sizeof *own);
    *unit = (cgra_unit){ .is = *is, .latency = latency_of(m->config, is->opcode), .is_wide = is_wide(is) };
    unit->result = written_through(m, is->tile, CGRA_OWN_RESULT);
    memset(unit->conflicts, -1, sizeof unit->conflicts);
    for (int at = 0; at < 3; at++, own += 2 * m->quads) {
        unit->later[at] = input_for(m, is->tile, is->later[at], own);
        unit->first[at] = input_for(m, is->tile, is->first[at], own + m->quads);
    }
    unit->state = is->flags & CGRA_IS_STATE ? own : NULL;
}

static void load_program(cgra_machine *m, const cgra_instruction *instructions)
{
    const cgra_config *config = m->config;
    const cgra_route *routes = (const void *)(instructions + config->instructions);
    for (int slot = 0, unit = 0, route = 0; slot <= config->ii; slot++) {
        m->unit_starts[slot] = unit;
        m->wire_starts[slot] = route;
        for (; unit < config->instructions && instructions[unit].slot == slot; unit++)
            load_unit(m, &m->units[unit], &instructions[unit]);
        for (; route < config->routes && routes[route].slot == slot; route++) {
            m->wires[route].from = read_through(m, routes[route].tile, routes[route].from);
            m->wires[route].to = written_through(m, routes[route].tile, routes[route].to);
        }
    }
    memset(m->file, 0, (size_t)((m->history_mask + 1) * m->registers * m->quads) * sizeof(cgra_quad));
}

static cgra_unit *unit_for(const cgra_machine *m, const cgra_value *value)
{
    cgra_unit *unit = m->units + m->unit_starts[value->slot];
    while (unit->is.tile != value->tile)
        unit++;
    return unit;
}

static void set_value(cgra_machine *m, const cgra_value *value)
{
    cgra_unit *unit = unit_for(m, value);
    const int field = value->field;
    if (field < CGRA_FORMS)
        fill(m, (field % 2 ? unit->first : unit->later)[field / 2].fixed, m->config->lanes, value->value);
    else if (field < CGRA_SCALE)
        unit->forms[(field - CGRA_FORMS) / CGRA_FORM_FIELDS].fields[field % CGRA_FORM_FIELDS] = value->value;
    else if (field == CGRA_SCALE)
        unit->scale = value->value;
    else
        fill(m, unit->state, field == CGRA_STATE ? m->config->lanes : 1, value->value);
}

static void load_records(cgra_machine *m, const cgra_transfer *t)
{
    const cgra_instruction *first = (const void *)(uintptr_t)t->outside;
    if (first->kind == CGRA_INSTRUCTION)
        load_program(m, first);
    else
        for (size_t at = 0; at < ((size_t)t->count << t->size_log) / sizeof(cgra_value); at++)
            set_value(m, (const cgra_value *)(uintptr_t)t->outside + at);
}

/* A box has corners and edges that the loop never touches, and those may lie outside the array. */
static bool is_readable(const cgra_transfer *t, uint64_t address, int64_t bytes)
{
    return (address >= t->safe_begin && address < t->safe_end && (uint64_t)bytes <= t->safe_end - address) ||
           pglc_readable((const void *)(uintptr_t)address, bytes);
}

static inline void copy_element(void *to, const void *from, int64_t bytes)
{
    if (bytes == 4)
        memcpy(to, from, 4);
    else
        memcpy(to, from, (size_t)bytes);
}

static void fetch_row(const cgra_transfer *t, uint8_t *to, uint64_t from)
{
    const int64_t bytes = 1 << t->size_log;
    if (t->stride == bytes && is_readable(t, from, t->count * bytes)) {
        memcpy(to, (const void *)(uintptr_t)from, (size_t)(t->count * bytes));
        return;
    }
    for (int64_t count = t->count; count--; to += bytes, from += (uint64_t)t->stride)
        if (is_readable(t, from, bytes))
            copy_element(to, (const void *)(uintptr_t)from, bytes);
}

/* Only what the array wrote goes back. */
static void return_row(cgra_machine *m, const cgra_transfer *t, int64_t from, uint64_t to)
{
    const int64_t bytes = 1 << t->size_log;
    for (int64_t count = t->count; count--; from += bytes, to += (uint64_t)t->stride) {
        if (m->dirty[from] && cgra_may_write(m, (void *)(uintptr_t)to, bytes))
            copy_element((void *)(uintptr_t)to, m->scratchpad + from, bytes);
        m->dirty[from] = 0;
    }
}

static void move_rows(cgra_machine *m, const cgra_transfer *t)
{
    int32_t position[CGRA_DIMENSIONS - 1] = { 0 };
    for (uint64_t outside = t->outside, inside = (uint64_t)t->inside;;) {
        if (t->is_write)
            return_row(m, t, (int64_t)inside, outside);
        else
            fetch_row(t, m->scratchpad + inside, outside);
        int at = CGRA_DIMENSIONS - 2;
        for (; at >= 0 && ++position[at] == t->rows[at]; at--)
            position[at] = 0;
        if (at < 0)
            return;
        outside += (uint64_t)t->outside_jumps[at];
        inside += (uint64_t)t->inside_jumps[at];
    }
}

/* A dense row is one run of bursts. Each beat takes its own part of that, and the last takes the rest. */
static int64_t transfer_cycles(const cgra_config *config, const cgra_transfer *t)
{
    const int64_t bytes = 1 << t->size_log, beats = pglc_ceil_div(t->count, 1 << t->beat_log);
    int64_t cycles = t->count * cgra_beat_cycles(config, cgra_whole_bursts(config, bytes));
    if (t->is_dense) {
        const int64_t gap = cgra_magnitude(t->stride), beat = gap << t->beat_log, first = beat - gap + bytes;
        const int64_t all = cgra_whole_bursts(config, (t->count - 1) * gap + bytes);
        cycles = beats == 1 ? cgra_beat_cycles(config, all)
                            : cgra_beat_cycles(config, first) + (beats - 2) * cgra_beat_cycles(config, beat) + cgra_beat_cycles(config, all - first - (beats - 2) * beat);
    }
    for (int at = 0; at < CGRA_DIMENSIONS - 1; at++)
        cycles *= t->rows[at];
    return cycles;
}

uint64_t pglc_cgra_simulate(cgra_machine *m, const cgra_command *command)
{
    int64_t *now = &m->port->cycles;
    uint64_t answer = 0;
    switch (command->verb) {
    case CGRA_START:
        m->start = command->start;
        m->bubbles = m->start.has_states;
        memset(m->flight, 0, (size_t)(m->stage_mask + 1) * sizeof *m->flight);
        memset(m->dirty, 0, (size_t)m->start.scratchpad_bytes);
        break;
    case CGRA_TRANSFER:
        (command->transfer.is_configuration ? load_records : move_rows)(m, &command->transfer);
        *now = pglc_max(*now, m->dma_free);
        m->dma_free = *now + 1 + transfer_cycles(m->config, &command->transfer);
        m->dma_ends = m->dma_free + m->config->external_latency;
        break;
    case CGRA_SET: set_value(m, &command->value); break;
    case CGRA_RUN: m->array_ends = *now + 2 + pglc_cgra_iterate(m, command->run); break;
    case CGRA_WAIT: *now = pglc_max(*now, pglc_max(m->array_ends, m->dma_ends)); break;
    case CGRA_READ: answer = cgra_lane(m, unit_for(m, &command->value)->state, command->value.lane);
    }
    ++*now;
    return answer;
}
