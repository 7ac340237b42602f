/* Loads a configuration, cuts the iterations into tiles that fit, and overlaps DMA with the array. */
#include "cgra_machine.h"

enum { INSTRUCTION_BYTES = 8, MOVE_BYTES = 2, PARAMETER_BYTES = 8, PORTS_PER_TILE = 128 };

static int64_t power_of_two_above(int64_t value) { return INT64_C(2) << (63 - __builtin_clzll((uint64_t)value | 1)); }

static void *take(uintptr_t *next, int64_t count, size_t size)
{
    uintptr_t start = *next;
    *next += ((uintptr_t)count * size + 63) & ~(uintptr_t)63;
    return (void *)start;
}

/* Places the machine's parts from `next` on, and returns where they end. */
static uintptr_t allocate(cgra_machine *m, const cgra_config *config, bool is_watched, uintptr_t next)
{
    int64_t latency = 1;
    *m = (cgra_machine){ .config = config, .quads = pglc_ceil_div(config->lanes, 4) + is_watched, .length = config->ii };
    for (const cgra_instruction *is = cgra_instructions(config); is < cgra_instructions(config) + config->instructions; is++) {
        latency = pglc_max(latency, is->latency);
        m->length = pglc_max(m->length, is->cycle + is->latency);
    }
    m->history_mask = power_of_two_above(latency) - 1;
    m->stage_mask = power_of_two_above(m->length / config->ii) - 1;
    const int64_t most_registers = 7 * (int64_t)config->instructions + 2 * (int64_t)config->moves;
    m->streams = take(&next, config->buffers, sizeof *m->streams);
    m->units = take(&next, config->instructions, sizeof *m->units);
    m->wires = take(&next, config->moves, sizeof *m->wires);
    m->unit_starts = take(&next, config->ii + 1, sizeof(int32_t));
    m->wire_starts = take(&next, config->ii + 1, sizeof(int32_t));
    m->names = take(&next, most_registers, sizeof(int32_t));
    m->flight = take(&next, m->stage_mask + 1, sizeof *m->flight);
    m->file = take(&next, (m->history_mask + 1) * most_registers * m->quads, sizeof(cgra_quad));
    m->constants = take(&next, config->parameters * m->quads, sizeof(cgra_quad));
    m->states = take(&next, config->states * m->quads, sizeof(cgra_quad));
    m->next_states = take(&next, config->states * m->quads, sizeof(cgra_quad));
    m->scratchpad = take(&next, config->scratchpad_bytes, 1);
    m->dirty = take(&next, config->scratchpad_bytes, 1);
    return next;
}

int64_t pglc_cgra_bytes(const cgra_config *config)
{
    cgra_machine machine;
    return (int64_t)allocate(&machine, config, true, 0);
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

static cgra_input input_for(cgra_machine *m, int32_t tile, cgra_source source)
{
    return (cgra_input){
        source.port < 0 ? 0 : read_through(m, tile, source.port),
        source.parameter < 0 ? NULL : m->constants + source.parameter * m->quads,
        source.state < 0 ? NULL : m->states + source.state * m->quads,
    };
}

static int64_t parameter(const cgra_machine *m, int32_t number) { return number < 0 ? 0 : m->parameters[number]; }

static void load_unit(cgra_machine *m, cgra_unit *unit, const cgra_instruction *is)
{
    *unit = (cgra_unit){ .is = *is, .stage = is->cycle / m->config->ii, .scale = parameter(m, is->scale) };
    unit->result = written_through(m, is->tile, CGRA_OWN_RESULT);
    memset(unit->conflicts, -1, sizeof unit->conflicts);
    for (int at = 0; at < 3 && (is->operands[at].later.port >= 0 || is->operands[at].later.parameter >= 0); at++) {
        unit->first[at] = input_for(m, is->tile, is->operands[at].first);
        unit->later[at] = input_for(m, is->tile, is->operands[at].later);
        unit->arity++;
    }
    for (int form = 0; form < 2; form++)
        for (int term = 0; term <= CGRA_LEVELS; term++)
            unit->forms[form][term] = parameter(m, is->affines[form][term]);
}

static void configure(cgra_machine *m)
{
    const cgra_config *config = m->config;
    for (int slot = 0, unit = 0, move = 0; slot <= config->ii; slot++) {
        m->unit_starts[slot] = unit;
        m->wire_starts[slot] = move;
        for (; unit < config->instructions && cgra_instructions(config)[unit].cycle % config->ii == slot; unit++)
            load_unit(m, &m->units[unit], &cgra_instructions(config)[unit]);
        for (const cgra_move *each = cgra_moves(config) + move; move < config->moves && each->slot == slot; move++, each++) {
            m->wires[move].from = read_through(m, each->tile, each->from);
            m->wires[move].to = written_through(m, each->tile, each->to);
        }
    }
    memset(m->file, 0, (size_t)((m->history_mask + 1) * m->registers * m->quads) * sizeof(cgra_quad));
    for (int at = 0; at < config->buffers; at++)
        m->streams[at] = (cgra_stream){ .buffer = &cgra_buffers(config)[at] };
    const int64_t width = 4 * m->quads;
    for (int64_t at = 0; at < config->parameters * width; at++)
        ((cgra_word *)m->constants)[at] = (uint32_t)m->parameters[at / width];
    for (int64_t at = 0; at < config->states * width; at++) {
        const cgra_state *state = &cgra_states(config)[at / width];
        m->units[state->instruction].has_states = true;
        ((cgra_word *)m->states)[at] = ((cgra_word *)m->next_states)[at] = (uint32_t)m->parameters[at % width ? state->neutral : state->initial];
    }
    for (int64_t at = 1; m->undo && at <= config->parameters; at++)
        m->constants[at * m->quads - 1] = (cgra_quad){ 0 };
    for (int64_t at = 1; m->undo && at <= config->states; at++)
        m->states[at * m->quads - 1] = m->next_states[at * m->quads - 1] = (cgra_quad){ 0 };
}

/* The fewest tiles that fit. A tile's iterations are consecutive, so tiling reorders nothing. */
static cgra_tile first_tile(cgra_machine *m, cgra_tile tile)
{
    for (int level = 0; level < m->config->levels; level++) {
        int64_t fits = 0, most = pglc_ceil_div(m->trips[level], m->steps[level]);
        while (fits < most) {
            const int64_t steps = most - (most - fits) / 2;
            tile.count[level] = pglc_min(steps * m->steps[level], m->trips[level]);
            if (pglc_cgra_lay_out(m, &tile) <= m->config->scratchpad_bytes)
                fits = steps;
            else
                most = steps - 1;
        }
        /* Equal parts, since a short tile could not hide the transfers of a long one. */
        const int64_t all = pglc_ceil_div(m->trips[level], m->steps[level]);
        const int64_t each = pglc_ceil_div(all, pglc_ceil_div(all, pglc_max(fits, 1)));
        tile.count[level] = pglc_min(each * m->steps[level], m->trips[level]);
        if (fits)
            break;
    }
    pglc_cgra_lay_out(m, &tile);
    return tile;
}

/* Steps a box of `sizes` through `range`. False after the last. */
static bool advance(const cgra_machine *m, cgra_tile *box, const int64_t *sizes, const cgra_tile *range)
{
    for (int level = m->config->levels; level--;) {
        const int64_t end = range->start[level] + range->count[level];
        const bool wraps = (box->start[level] += sizes[level]) >= end;
        if (wraps)
            box->start[level] = range->start[level];
        box->count[level] = pglc_min(sizes[level], end - box->start[level]);
        if (!wraps)
            return true;
    }
    return false;
}

/* Points each address generator at the half of its buffer that is in use. */
static void aim(cgra_machine *m)
{
    for (cgra_unit *unit = m->units; unit < m->units + m->config->instructions; unit++) {
        int64_t *form = unit->forms[0];
        if (unit->is.buffer >= 0) {
            const cgra_stream *stream = &m->streams[unit->is.buffer];
            memset(form, 0, sizeof unit->forms[0]);
            form[0] = stream->halves[stream->half];
            for (int at = 0; at < stream->buffer->rank; at++) {
                form[0] += (unit->is.offsets[at] - stream->boxes[stream->half].low[at]) * stream->pitches[at];
                for (int level = 0; level < m->config->levels; level++)
                    form[1 + level] += stream->buffer->dimensions[at].slopes[level] * stream->pitches[at];
            }
        }
        unit->lane_step = m->config->lane_level < 0 ? 0 : form[1 + m->config->lane_level];
    }
}

static int64_t compute(cgra_machine *m, const cgra_tile *tile)
{
    cgra_tile run = *tile;
    for (int level = 0; level < m->config->drained_levels; level++)
        run.count[level] = pglc_min(m->steps[level], tile->count[level]);
    const cgra_tile first = run;
    int64_t cycles = 0;
    aim(m);
    do
        cycles += pglc_cgra_run(m, &run);
    while (advance(m, &run, first.count, tile));
    return cycles;
}

/* The transfers that are queued together wait for external memory once. */
static int64_t batch(const cgra_machine *m, int64_t cycles) { return cycles ? cycles + m->config->external_latency : 0; }

/* Whether a stream must move for `tile`. If so, its spare half is given the new box. */
static bool moves_for(const cgra_machine *m, cgra_stream *stream, const cgra_tile *tile)
{
    const cgra_box box = pglc_cgra_box(m, stream->buffer, tile);
    if (!memcmp(&box, &stream->boxes[stream->half], sizeof box))
        return false;
    stream->boxes[!stream->half] = box;
    return true;
}

/* While the array works on one tile, the last one's results leave and the next one's inputs arrive. */
static void run_tiles(cgra_machine *m, const cgra_tile *whole)
{
    const cgra_tile first = first_tile(m, *whole);
    cgra_stream *const end = m->streams + m->config->buffers;
    cgra_tile tile = first, next = first;
    int64_t waited = 0, leaving = 0;
    for (cgra_stream *stream = m->streams; stream < end; stream++) {
        stream->boxes[0] = pglc_cgra_box(m, stream->buffer, &tile);
        waited += pglc_cgra_transfer(m, stream, 0, false);
    }
    waited = batch(m, waited);
    for (bool more = true; more && !cgra_has_failed(m); tile = next) {
        int64_t background = leaving, between = 0;
        more = advance(m, &next, first.count, whole);
        for (cgra_stream *stream = m->streams; more && stream < end; stream++)
            if (!stream->buffer->ordered && moves_for(m, stream, &next))
                background += pglc_cgra_transfer(m, stream, !stream->half, false);
        waited += pglc_max(0, batch(m, background) - compute(m, &tile));
        leaving = 0;
        for (cgra_stream *stream = m->streams; stream < end; stream++) {
            if (more && !moves_for(m, stream, &next))
                continue;
            *(more && !stream->buffer->ordered ? &leaving : &between) += pglc_cgra_transfer(m, stream, stream->half, true);
            stream->half = !stream->half;
            if (more && stream->buffer->ordered)
                between += pglc_cgra_transfer(m, stream, stream->half, false);
        }
        waited += batch(m, between);
    }
    m->session->transfer_cycles += waited;
}

int32_t pglc_cgra_launch(pglc_cgra_session *session, int64_t kernel, const int64_t *parameters, int32_t *states)
{
    const cgra_config *config = session->configs[kernel];
    cgra_machine machine, *m = &machine;
    cgra_tile whole = { { 0 }, { 0 } };
    const bool is_watched = session->undo && session->undo->is_on;
    allocate(m, config, is_watched, (uintptr_t)session->memory);
    m->undo = is_watched ? session->undo : NULL;
    m->session = session;
    m->parameters = parameters;
    for (int level = 0; level < config->levels; level++) {
        whole.count[level] = m->trips[level] = parameters[config->trips[level]];
        m->steps[level] = level == config->lane_level ? config->lanes : 1;
    }
    configure(m);
    const int64_t bytes = INSTRUCTION_BYTES * config->instructions + MOVE_BYTES * config->moves + PARAMETER_BYTES * config->parameters;
    session->setup_cycles += batch(m, pglc_ceil_div(bytes, config->dma_bytes_per_cycle));
    pglc_cgra_find_safe_memory(m, &whole);
    run_tiles(m, &whole);
    for (int state = 0; state < config->states; state++)
        memcpy(states + state * CGRA_LANES, m->states + state * m->quads, 4 * (size_t)config->lanes);
    return cgra_has_failed(m);
}
