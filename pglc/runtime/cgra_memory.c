/* The scratchpad's layout, and the DMA engine between it and the program's memory. */
#include "cgra_machine.h"

static int64_t magnitude(int64_t value) { return value < 0 ? -value : value; }

cgra_box pglc_cgra_box(const cgra_machine *m, const cgra_buffer *buffer, const cgra_tile *tile)
{
    cgra_box box = { { 0 }, { 0 } };
    for (int at = 0; at < buffer->rank; at++) {
        const struct cgra_dimension *dimension = &buffer->dimensions[at];
        box.count[at] = dimension->halo + 1;
        for (int level = 0; level < m->config->levels; level++) {
            const int64_t slope = dimension->slopes[level], span = tile->count[level] - 1;
            box.low[at] += slope * (tile->start[level] + (slope < 0 ? span : 0));
            box.count[at] += magnitude(slope) * span;
        }
    }
    return box;
}

/* Every pitch is an odd number of words, so that lanes which walk down a column meet different banks. */
int64_t pglc_cgra_lay_out(cgra_machine *m, const cgra_tile *tile)
{
    const int64_t too_large = INT32_MAX;
    int64_t used = 0;
    for (cgra_stream *stream = m->streams; stream < m->streams + m->config->buffers; stream++) {
        const cgra_box box = pglc_cgra_box(m, stream->buffer, tile);
        int64_t bytes = stream->buffer->element_bytes;
        for (int at = stream->buffer->rank; at--;) {
            stream->pitches[at] = bytes;
            bytes = 4 * (pglc_ceil_div(pglc_min(bytes * pglc_min(box.count[at], too_large), too_large), 4) | 1);
        }
        stream->halves[0] = used;
        stream->halves[1] = used + bytes;
        used += 2 * bytes;
    }
    return used;
}

/* A box has corners and edges that the loop never touches, and those may lie outside the array. */
void pglc_cgra_find_safe_memory(cgra_machine *m, const cgra_tile *whole)
{
    for (const cgra_unit *unit = m->units; unit < m->units + m->config->instructions; unit++) {
        if (unit->is.buffer < 0 || !unit->is.sure)
            continue;
        cgra_stream *stream = &m->streams[unit->is.buffer];
        const cgra_buffer *buffer = stream->buffer;
        uintptr_t begin = (uintptr_t)m->parameters[buffer->base], end;
        for (int at = 0; at < buffer->rank; at++)
            begin += (uintptr_t)unit->is.offsets[at] * (uintptr_t)m->parameters[buffer->dimensions[at].stride];
        end = begin + (uintptr_t)buffer->element_bytes;
        for (int level = 0; level < m->config->levels; level++) {
            uintptr_t slope = 0;
            for (int at = 0; at < buffer->rank; at++)
                slope += (uintptr_t)buffer->dimensions[at].slopes[level] * (uintptr_t)m->parameters[buffer->dimensions[at].stride];
            *((intptr_t)slope < 0 ? &begin : &end) += slope * (uintptr_t)(whole->count[level] - 1);
        }
        if (!stream->safe_end || begin < stream->safe_begin)
            stream->safe_begin = begin;
        if (end > stream->safe_end)
            stream->safe_end = end;
    }
}

static bool is_readable(const cgra_stream *stream, uintptr_t address, int64_t bytes)
{
    return (address >= stream->safe_begin && address < stream->safe_end && (uintptr_t)bytes <= stream->safe_end - address) ||
           pglc_readable((const void *)address, bytes);
}

static inline void copy_element(void *to, const void *from, int64_t bytes)
{
    if (bytes == 4)
        memcpy(to, from, 4);
    else if (bytes == 2)
        memcpy(to, from, 2);
    else
        memcpy(to, from, 1);
}

static void fetch_row(const cgra_stream *stream, uint8_t *to, uintptr_t from, int64_t count, int64_t stride)
{
    const int64_t bytes = stream->buffer->element_bytes;
    if (stride == bytes && is_readable(stream, from, count * bytes)) {
        memcpy(to, (const void *)from, (size_t)(count * bytes));
        return;
    }
    for (; count--; to += bytes, from += (uintptr_t)stride)
        if (is_readable(stream, from, bytes))
            copy_element(to, (const void *)from, bytes);
}

/* Only what the array wrote goes back. */
static void return_row(cgra_machine *m, int64_t bytes, int64_t from, uintptr_t to, int64_t count, int64_t stride)
{
    for (; count--; from += bytes, to += (uintptr_t)stride)
        if (m->dirty[from] && cgra_may_write(m, (void *)to, bytes))
            copy_element((void *)to, m->scratchpad + from, bytes);
}

int64_t pglc_cgra_transfer(cgra_machine *m, cgra_stream *stream, int half, bool is_write)
{
    const cgra_buffer *buffer = stream->buffer;
    const cgra_box *box = &stream->boxes[half];
    const int last = buffer->rank - 1;
    const int64_t bytes = buffer->element_bytes, burst = m->config->burst_bytes, count = box->count[last];
    const int64_t stride = m->parameters[buffer->dimensions[last].stride];
    if (!is_write && buffer->written)
        memset(m->dirty + stream->halves[half], 0, (size_t)(stream->halves[1] - stream->halves[0]));
    if (!(is_write ? buffer->written : buffer->read))
        return 0;
    int64_t position[CGRA_DIMENSIONS] = { 0 }, bursts = 0;
    for (int at = 0; at >= 0;) {
        uintptr_t outside = (uintptr_t)m->parameters[buffer->base];
        int64_t inside = stream->halves[half];
        for (at = 0; at <= last; at++) {
            outside += (uintptr_t)(box->low[at] + position[at]) * (uintptr_t)m->parameters[buffer->dimensions[at].stride];
            inside += position[at] * stream->pitches[at];
        }
        if (is_write)
            return_row(m, bytes, inside, outside, count, stride);
        else
            fetch_row(stream, m->scratchpad + inside, outside, count, stride);
        const bool is_dense = stride >= -pglc_max(burst, bytes) && stride <= pglc_max(burst, bytes);
        bursts += is_dense ? pglc_ceil_div((count - 1) * magnitude(stride) + bytes, burst) : count * pglc_ceil_div(bytes, burst);
        for (at = last - 1; at >= 0 && ++position[at] == box->count[at]; at--)
            position[at] = 0;
    }
    return pglc_ceil_div(bursts * burst, m->config->dma_bytes_per_cycle);
}
