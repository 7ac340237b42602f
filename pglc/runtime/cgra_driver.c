/* Runs a launch on a device: loads its configuration, cuts the iterations into tiles that fit, and overlaps DMA
 * with the array. This is the host's work, whose own time is not counted. */
#include "cgra_machine.h"

#pragma weak pglc_cgra_hardware

enum { MOST_VALUES = 6 + 2 * CGRA_FORM_FIELDS + 1 };

/* A box of iterations. */
typedef struct tile {
    int64_t start[CGRA_LEVELS], count[CGRA_LEVELS];
} tile;

/* The elements of a buffer that one half of its scratchpad space holds. */
typedef struct box {
    int64_t low[CGRA_DIMENSIONS], count[CGRA_DIMENSIONS];
} box;

typedef struct stream {
    const cgra_buffer *buffer;
    int64_t pitches[CGRA_DIMENSIONS], halves[2]; /* in bytes of the scratchpad */
    box boxes[2];
    int half; /* that the array is using */
    bool is_leaving;
    uint64_t safe_begin, safe_end;
} stream;

/* Tiles cut one `level`, and take one step of those outside it. */
typedef struct driver {
    const cgra_config *config;
    const int64_t *parameters;
    cgra_port port;
    cgra_machine simulator;
    cgra_start start;
    int64_t trips[CGRA_LEVELS], steps[CGRA_LEVELS], setup_cycles;
    int level;
    stream *streams, *end;
    cgra_value *values, *next_value;
} driver;

static uintptr_t allocate(driver *d, const cgra_config *config, cgra_undo *undo, uintptr_t next)
{
    *d = (driver){ .config = config, .port = { .design = config->design, .is_readable = pglc_readable } };
    d->streams = cgra_take(&next, config->buffers, sizeof *d->streams);
    d->values = d->next_value = cgra_take(&next, MOST_VALUES * config->instructions + 2 * config->states, sizeof *d->values);
    return pglc_cgra_build(&d->simulator, config, undo, next);
}

int64_t pglc_cgra_bytes(const cgra_config *config)
{
    driver d;
    return (int64_t)allocate(&d, config, &(cgra_undo){ 0 }, 0);
}

static uint64_t send(driver *d, const cgra_command *command)
{
    return pglc_cgra_hardware ? pglc_cgra_hardware(&d->port, command) : pglc_cgra_simulate(&d->simulator, command);
}

static void wait_for_all(driver *d) { send(d, &(cgra_command){ .verb = CGRA_WAIT }); }

static box box_of(const driver *d, const cgra_buffer *buffer, const tile *t)
{
    box found = { { 0 }, { 0 } };
    for (int at = 0; at < buffer->rank; at++) {
        const struct cgra_dimension *dimension = &buffer->dimensions[at];
        found.count[at] = dimension->halo + 1;
        for (int level = 0; level < d->config->levels; level++) {
            const int64_t slope = dimension->slopes[level], span = t->count[level] - 1;
            found.low[at] += slope * (t->start[level] + (slope < 0 ? span : 0));
            found.count[at] += cgra_magnitude(slope) * span;
        }
    }
    return found;
}

/* Lays the buffers out for tiles of this size, twice over, and returns the bytes that they take.
 * Every pitch is an odd number of words, so that lanes which walk down a column meet different banks. */
static int64_t lay_out(driver *d, const tile *t)
{
    const int64_t too_large = INT32_MAX, word = d->config->word_bytes;
    int64_t used = 0;
    for (stream *s = d->streams; s < d->end; s++) {
        const box whole = box_of(d, s->buffer, t);
        int64_t bytes = s->buffer->element_bytes;
        for (int at = s->buffer->rank; at--;) {
            s->pitches[at] = bytes;
            bytes = word * (pglc_ceil_div(pglc_min(bytes * pglc_min(whole.count[at], too_large), too_large), word) | 1);
        }
        s->halves[0] = used;
        s->halves[1] = used + bytes;
        used += 2 * bytes;
    }
    return used;
}

/* The fewest tiles that fit. A tile's iterations are consecutive, so tiling reorders nothing. */
static tile first_tile(driver *d, tile t)
{
    for (int level = 0; level < d->config->levels; level++) {
        const int64_t all = pglc_ceil_div(d->trips[level], d->steps[level]);
        int64_t fits = 0, most = all;
        while (fits < most) {
            const int64_t steps = most - (most - fits) / 2;
            t.count[level] = pglc_min(steps * d->steps[level], d->trips[level]);
            if (lay_out(d, &t) <= d->config->scratchpad_bytes)
                fits = steps;
            else
                most = steps - 1;
        }
        /* Equal parts, since a short tile could not hide the transfers of a long one. */
        const int64_t each = pglc_ceil_div(all, pglc_ceil_div(all, pglc_max(fits, 1)));
        t.count[level] = pglc_min(each * d->steps[level], d->trips[level]);
        d->level = level;
        if (fits)
            break;
    }
    d->start.scratchpad_bytes = lay_out(d, &t);
    return t;
}

/* False after the last tile. */
static bool advance(const driver *d, tile *t, const tile *first)
{
    for (int level = d->config->levels; level--;) {
        const bool wraps = (t->start[level] += first->count[level]) >= d->trips[level];
        if (wraps)
            t->start[level] = 0;
        t->count[level] = pglc_min(first->count[level], d->trips[level] - t->start[level]);
        if (!wraps)
            return true;
    }
    return false;
}

static uint64_t parameter(const driver *d, int32_t number) { return number < 0 ? 0 : (uint64_t)d->parameters[number]; }
static uint64_t stride_of(const driver *d, const cgra_buffer *buffer, int at) { return parameter(d, buffer->dimensions[at].stride); }

/* What lies between two accesses that surely happen can be read. */
static void note_safe_memory(driver *d, const cgra_binding *binding)
{
    stream *s = &d->streams[binding->buffer];
    const cgra_buffer *buffer = s->buffer;
    uint64_t begin = parameter(d, buffer->base), end;
    for (int at = 0; at < buffer->rank; at++)
        begin += (uint64_t)binding->offsets[at] * stride_of(d, buffer, at);
    end = begin + (uint64_t)buffer->element_bytes;
    for (int level = 0; level < d->config->levels; level++) {
        uint64_t slope = 0;
        for (int at = 0; at < buffer->rank; at++)
            slope += (uint64_t)buffer->dimensions[at].slopes[level] * stride_of(d, buffer, at);
        *((int64_t)slope < 0 ? &begin : &end) += slope * (uint64_t)(d->trips[level] - 1);
    }
    if (!s->safe_end || begin < s->safe_begin)
        s->safe_begin = begin;
    if (end > s->safe_end)
        s->safe_end = end;
}

/* A beat has a power of two of elements, so that it meets each bank once. */
static void send_rows(driver *d, cgra_transfer t, int64_t bytes, int64_t beat_bytes)
{
    const int64_t widest = pglc_max(d->config->burst_bytes, d->config->beat_bytes);
    t.size_log = __builtin_ctzll((uint64_t)bytes);
    t.is_dense = t.stride >= -widest && t.stride <= widest;
    if (t.is_dense)
        t.beat_log = 63 - __builtin_clzll((uint64_t)(1 + (beat_bytes - bytes) / pglc_max(cgra_magnitude(t.stride), bytes)));
    for (int at = 0; at < CGRA_DIMENSIONS - 1; at++)
        t.rows[at] += !t.rows[at];
    send(d, &(cgra_command){ .verb = CGRA_TRANSFER, .transfer = t });
}

/* Returns whether there was anything to move. */
static bool transfer(driver *d, const stream *s, int half, bool is_write)
{
    const cgra_buffer *buffer = s->buffer;
    const box *b = &s->boxes[half];
    const int last = buffer->rank - 1;
    if (!(is_write ? buffer->written : buffer->read))
        return false;
    cgra_transfer t = {
        .outside = parameter(d, buffer->base), .stride = (int64_t)stride_of(d, buffer, last), .inside = (int32_t)s->halves[half],
        .count = (int32_t)b->count[last], .is_write = is_write, .safe_begin = s->safe_begin, .safe_end = s->safe_end,
    };
    for (int at = 0; at <= last; at++)
        t.outside += (uint64_t)b->low[at] * stride_of(d, buffer, at);
    uint64_t outside_span = 0, inside_span = 0;
    for (int at = last - 1, row = CGRA_DIMENSIONS - 2; at >= 0; at--, row--) {
        t.rows[row] = (int32_t)b->count[at];
        t.outside_jumps[row] = (int64_t)(stride_of(d, buffer, at) - outside_span);
        t.inside_jumps[row] = (int32_t)((uint64_t)s->pitches[at] - inside_span);
        outside_span += (uint64_t)(b->count[at] - 1) * stride_of(d, buffer, at);
        inside_span += (uint64_t)((b->count[at] - 1) * s->pitches[at]);
    }
    send_rows(d, t, buffer->element_bytes, d->config->beat_bytes);
    return true;
}

/* The array takes a record in each cycle at most. */
static void send_records(driver *d, const void *records, int64_t count)
{
    const uint64_t begin = (uintptr_t)records;
    const cgra_transfer t = {
        .outside = begin, .stride = 4, .count = (int32_t)(4 * count), .is_configuration = true,
        .safe_begin = begin, .safe_end = begin + (uint64_t)count * sizeof(cgra_value),
    };
    if (count)
        send_rows(d, t, 4, pglc_min(d->config->beat_bytes, sizeof(cgra_value)));
}

static cgra_value value_for(const driver *d, int instruction, int field, uint64_t value)
{
    const cgra_instruction *is = &cgra_instructions(d->config)[instruction];
    return (cgra_value){ is->tile, CGRA_VALUE, (uint8_t)field, 0, is->slot, value };
}

static void add_value(driver *d, int instruction, int field, uint64_t value) { *d->next_value++ = value_for(d, instruction, field, value); }

static uint64_t slope_in_scratchpad(const stream *s, int level)
{
    int64_t slope = 0;
    for (int at = 0; at < s->buffer->rank; at++)
        slope += s->buffer->dimensions[at].slopes[level] * s->pitches[at];
    return (uint64_t)slope;
}

/* The array only adds: when a level steps, a form moves by that level's slope, less all that the inner ones added. */
static void add_form(driver *d, int instruction, int form)
{
    const cgra_binding *binding = &cgra_bindings(d->config)[instruction];
    const int fields = CGRA_FORMS + form * CGRA_FORM_FIELDS;
    uint64_t inner = 0, lane_step = 0;
    for (int level = d->config->levels; level--;) {
        const uint64_t slope = binding->buffer < 0 ? parameter(d, binding->affines[form][1 + level]) : slope_in_scratchpad(&d->streams[binding->buffer], level);
        add_value(d, instruction, fields + level, slope * (uint64_t)d->steps[level] - inner);
        inner += slope * (uint64_t)d->steps[level] * d->start.last[level];
        lane_step = level == d->config->lane_level ? slope : lane_step;
    }
    add_value(d, instruction, fields + CGRA_LANE_STEP, lane_step);
    if (binding->buffer < 0)
        add_value(d, instruction, fields + CGRA_FORM_START, parameter(d, binding->affines[form][0]));
}

static void configure(driver *d)
{
    const cgra_config *config = d->config;
    for (int at = 0; at < config->instructions; at++) {
        const cgra_binding *binding = &cgra_bindings(config)[at];
        for (int field = 0; field < 6; field++)
            if (binding->immediates[field] >= 0)
                add_value(d, at, CGRA_IMMEDIATES + field, parameter(d, binding->immediates[field]));
        for (int form = 0; form < 2; form++)
            if (binding->affines[form][0] >= 0 || (binding->buffer >= 0 && !form))
                add_form(d, at, form);
        if (cgra_instructions(config)[at].flags & CGRA_EXTERNAL)
            add_value(d, at, CGRA_SCALE, parameter(d, binding->scale));
        if (binding->buffer >= 0 && binding->sure)
            note_safe_memory(d, binding);
    }
    for (const cgra_state *state = cgra_states(config); state < cgra_states(config) + config->states; state++) {
        add_value(d, state->instruction, CGRA_STATE, parameter(d, state->neutral));
        add_value(d, state->instruction, CGRA_FIRST_LANE_STATE, parameter(d, state->initial));
    }
    send(d, &(cgra_command){ .verb = CGRA_START, .start = d->start });
    send_records(d, cgra_instructions(config), config->instructions + config->routes);
    send_records(d, d->values, d->next_value - d->values);
}

/* Points each address generator at the tile's first element, in the half of its buffer that is in use, and starts. */
static void run(driver *d, const tile *t)
{
    const int64_t began = d->port.cycles;
    for (int at = 0; at < d->config->instructions; at++) {
        const cgra_binding *binding = &cgra_bindings(d->config)[at];
        if (binding->buffer < 0)
            continue;
        const stream *s = &d->streams[binding->buffer];
        uint64_t address = (uint64_t)s->halves[s->half];
        for (int dimension = 0; dimension < s->buffer->rank; dimension++)
            address += (uint64_t)((binding->offsets[dimension] - s->boxes[s->half].low[dimension]) * s->pitches[dimension]);
        for (int level = 0; level < d->config->levels; level++)
            address += slope_in_scratchpad(s, level) * (uint64_t)t->start[level];
        send(d, &(cgra_command){ .verb = CGRA_SET, .value = value_for(d, at, CGRA_FORMS + CGRA_FORM_START, address) });
    }
    const int64_t steps = d->level == d->start.open_level ? 0 : pglc_ceil_div(t->count[d->level], d->steps[d->level]);
    send(d, &(cgra_command){ .verb = CGRA_RUN, .run = { steps, d->level } });
    d->setup_cycles += d->port.cycles - began + 2; /* the counters take a cycle to start, and the wait takes one */
}

static bool moves_for(const driver *d, const stream *s, const tile *t)
{
    const box wanted = box_of(d, s->buffer, t);
    return memcmp(&wanted, &s->boxes[s->half], sizeof wanted);
}

static bool fetch(driver *d, stream *s, int half, const tile *t)
{
    s->boxes[half] = box_of(d, s->buffer, t);
    return transfer(d, s, half, false);
}

/* While the array works on one tile, the last one's results leave and the next one's inputs arrive. */
static void run_tiles(driver *d, const tile *first)
{
    tile now = *first, next = *first;
    for (bool more = true; more && !cgra_has_failed(&d->simulator); now = next) {
        more = advance(d, &next, first);
        run(d, &now);
        for (stream *s = d->streams; s < d->end; s++)
            if (s->is_leaving)
                transfer(d, s, !s->half, true);
        for (stream *s = d->streams; more && s < d->end; s++)
            if (!s->buffer->ordered && moves_for(d, s, &next))
                fetch(d, s, !s->half, &next);
        wait_for_all(d);
        bool is_moving = false;
        for (stream *s = d->streams; s < d->end; s++)
            if (!more || (s->buffer->ordered && moves_for(d, s, &next)))
                is_moving |= transfer(d, s, s->half, true);
        for (stream *s = d->streams; more && s < d->end; s++) {
            const bool moves = moves_for(d, s, &next);
            s->is_leaving = moves && !s->buffer->ordered;
            s->half ^= moves;
            if (moves && s->buffer->ordered)
                is_moving |= fetch(d, s, s->half, &next);
        }
        if (is_moving)
            wait_for_all(d);
    }
}

static tile whole_nest(driver *d)
{
    const cgra_config *config = d->config;
    tile whole = { { 0 }, { 0 } };
    d->start = (cgra_start){
        .ii = config->ii, .stages = config->stages, .has_states = config->states > 0, .drained_levels = config->drained_levels,
        .lane_level = config->lane_level, .last_lanes = 1, .open_level = config->is_open ? config->levels - 1 : -1,
    };
    for (int level = 0; level < config->levels; level++) {
        whole.count[level] = d->trips[level] = level == d->start.open_level ? 1 : d->parameters[config->trips[level]];
        d->steps[level] = level == config->lane_level ? config->lanes : 1;
        d->start.last[level] = (uint64_t)((d->trips[level] - 1) / d->steps[level]);
        if (level == config->lane_level)
            d->start.last_lanes = (int32_t)((d->trips[level] - 1) % config->lanes) + 1;
    }
    return whole;
}

/* Only the outermost loop can leave a part of a total in each lane. */
static void read_states(driver *d, int64_t *states)
{
    for (int state = 0; state < d->config->states; state++)
        for (int lane = 0; lane < (d->config->lane_level ? 1 : d->config->lanes); lane++, d->setup_cycles++) {
            cgra_value place = value_for(d, cgra_states(d->config)[state].instruction, CGRA_STATE, 0);
            place.lane = (uint8_t)lane;
            states[state * CGRA_LANES + lane] = (int64_t)send(d, &(cgra_command){ .verb = CGRA_READ, .value = place });
        }
}

int32_t pglc_cgra_launch(pglc_cgra_session *session, int64_t kernel, const int64_t *parameters, int64_t *states)
{
    const cgra_config *config = session->configs[kernel];
    driver own, *d = &own;
    allocate(d, config, session->undo && session->undo->is_on ? session->undo : NULL, (uintptr_t)session->memory);
    d->simulator.port = &d->port;
    d->parameters = parameters;
    d->end = d->streams + config->buffers;
    for (int at = 0; at < config->buffers; at++)
        d->streams[at] = (stream){ .buffer = &cgra_buffers(config)[at] };
    const tile first = first_tile(d, whole_nest(d));
    configure(d);
    wait_for_all(d);
    d->setup_cycles = d->port.cycles;
    bool is_moving = false;
    for (stream *s = d->streams; s < d->end; s++)
        is_moving |= fetch(d, s, 0, &first);
    if (is_moving)
        wait_for_all(d);
    run_tiles(d, &first);
    read_states(d, states);
    session->setup_cycles += d->setup_cycles;
    session->steady_cycles += d->port.steady_cycles;
    session->drain_cycles += d->port.drain_cycles;
    session->stall_cycles += d->port.stall_cycles;
    session->transfer_cycles += d->port.cycles - d->setup_cycles - d->port.steady_cycles - d->port.drain_cycles - d->port.stall_cycles;
    return cgra_has_failed(&d->simulator);
}
