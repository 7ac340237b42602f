/* Which loads read which stores, found by following integer values through a few iterations.
 *
 * A block does not say what its registers hold, so this takes the state in which blocks are measured: the stack and
 * frame pointers point into the middle of a page, and every other register and memory word at its start. Without
 * `alias`, each register and word holds an address of its own instead. */
#include "analysis.h"

static uint64_t mask_of(int size_bytes) { return size_bytes >= 8 ? UINT64_MAX : ((uint64_t)1 << 8 * size_bytes) - 1; }

int misalignment(address at, int size_bytes)
{
    int64_t high = (int64_t)(at >> 64) % size_bytes + size_bytes, carry = UINT64_MAX % size_bytes + 1;
    return (high * carry + (uint64_t)at % size_bytes) % size_bytes;
}

/* BHive maps every page to the same memory. */
static address line_bits(const block *b) { return b->alias ? 0xFC0 : ~(address)63; }

static uint64_t initial_memory(const block *b, address at)
{
    return b->alias ? (uint64_t)INITIAL_VALUE >> 8 * (at & 7) : (unsigned __int128)at * 0x9E3779B97F4A7C15 >> 20 << 6;
}

static void initialise(const block *b, uint64_t *registers)
{
    for (int reg = 0; reg < REGISTERS; reg++)
        registers[reg] = INITIAL_VALUE;
    for (uint64_t reg = RAX; reg <= R15 && !b->alias; reg++)
        registers[reg] = (reg * reg * reg << 20) + (reg * 320 & 0xFC0);
    registers[0] = 0, registers[RBP] = INITIAL_FRAME_POINTER, registers[RSP] = INITIAL_STACK_POINTER;
}

static uint64_t computed(enum operation operation, uint64_t left, uint64_t right)
{
    switch (operation) {
    case ADD: return left + right;
    case SUB: return left - right;
    case AND: return left & right;
    case OR: return left | right;
    case XOR: return left ^ right;
    case MULTIPLY: return left * right;
    case INCREMENT: return left + 1;
    case DECREMENT: return left - 1;
    case NEGATE: return -left;
    case NOT: return ~left;
    case LEFT: return left << (right & 63);
    case RIGHT: return left >> (right & 63);
    default: return right;
    }
}

/* Updates the destination register and returns the result. What is not simple arithmetic is a copy. */
static uint64_t execute(const instruction *it, uint64_t *registers, address at, uint64_t loaded)
{
    uint64_t right = it->operation == ADDRESS_OF ? (uint64_t)at
                     : it->last.kind == 'r'      ? registers[it->last.reg] & mask_of(it->last.size_bytes)
                     : it->last.kind == 'm'      ? loaded
                                                 : (uint64_t)it->immediate;
    uint64_t result = computed(it->operation, it->left.kind == 'm' ? loaded : registers[it->left.reg], right);
    if (it->writes_first) {
        uint64_t mask = mask_of(it->first.size_bytes), *target = &registers[it->first.reg];
        *target = (result & mask) | (it->first.size_bytes < 4 ? *target & ~mask : 0);
    }
    return result;
}

/* `start` is the instruction's offset in its block. */
static address address_of(const instruction *it, uint64_t *registers, int start)
{
    if (it->stack_step_bytes) {
        address at = (address)registers[RSP] + (it->stack_step_bytes < 0 ? it->stack_step_bytes : 0);
        registers[RSP] += it->stack_step_bytes;
        return at;
    }
    if (!it->access_bytes && !it->has_address)
        return 0;
    address at = it->displacement + (address)registers[it->index] * it->scale;
    if (it->base != RIP)
        return at + registers[it->base];
    /* Only the linker knows the address, and it aligns it. */
    return at + start - misalignment(at + start, it->access_bytes ? it->access_bytes : 1);
}

static const store *latest_overlap(const block *b, const store *end, address at, int size_bytes)
{
    while (end-- > b->stores) {
        int offset = (int)(at & 63) - (int)(end->at & 63);
        if (!((at ^ end->at) & line_bits(b)) && -size_bytes < offset && offset < end->size_bytes)
            return end;
    }
    return 0;
}

static void run(block *b, int iterations, bool follows_values)
{
    uint64_t registers[REGISTERS];
    store *end = b->stores;
    initialise(b, registers);
    for (int iteration = 0; iteration < iterations; iteration++)
        for (int position = 0, start = 0; position < b->count; start += b->code[position++]->length_bytes) {
            const instruction *it = b->code[position];
            const int size = it->access_bytes;
            if (!size && !(follows_values && it->outputs && outputs_of(it)[0] <= R15))
                continue;
            address at = address_of(it, registers, start);
            const store *source = it->loads ? latest_overlap(b, end, at, size) : 0;
            uint64_t loaded = it->loads ? (source ? source->value : initial_memory(b, at)) & mask_of(size) : 0;
            access *own = &b->accesses[position];
            if (size)
                *own = (access){ at, iteration ? at - own->at : 0, source, source ? iteration - source->iteration : 0 };
            uint64_t result = follows_values && it->first.kind ? execute(it, registers, at, loaded) : 0;
            if (it->stores)
                *end++ = (store){ at, result, position, iteration, size };
        }
}

void trace_accesses(block *b)
{
    bool written[REGISTERS] = { 0 }, loads = false, stores = false, moving = false;
    for (int position = 0; position < b->count; position++) {
        const instruction *it = b->code[position];
        b->accesses[position] = (access){ 0 };
        for (int at = 0; at < it->outputs; at++)
            written[outputs_of(it)[at]] = true;
        written[RSP] |= it->access_bytes && it->stack_step_bytes;
    }
    for (int position = 0; position < b->count; position++) {
        const instruction *it = b->code[position];
        if (it->access_bytes)
            loads |= it->loads, stores |= it->stores, moving |= written[it->base] || written[it->index];
    }
    /* Values matter only if an address moves, and a second iteration only if a load may see a store. */
    run(b, 1 + moving + (loads && stores), moving);
    /* A load and a store that move at different rates meet in passing, not in the steady state. */
    for (access *own = b->accesses; moving && own < b->accesses + b->count; own++)
        if (own->source && b->code[own->source->position]->access_bytes
            && (own->stride_bytes - b->accesses[own->source->position].stride_bytes) & (line_bits(b) | 63))
            own->source = 0, own->distance = 0;
}
