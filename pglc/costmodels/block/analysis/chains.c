/* The dependence graph of a repeated block, and its slowest cycles. */
#include "analysis.h"

/* A path over several iterations from `source`, as the routes of each, latest first. */
typedef struct {
    double cycles;
    int source, iterations, count;
    const route *parts[LONGEST_CYCLE_ITERATIONS + 1];
} path;

typedef struct {
    int count;
    path paths[MOST_EDGES * MOST_ROUTES];
} frontier;

void find_dependences(block *b)
{
    int16_t writer[REGISTERS];
    __builtin_memset(writer, -1, sizeof writer);
    for (int position = 0; position < b->count; position++)
        for (int at = 0; at < b->code[position]->outputs; at++)
            writer[outputs_of(b->code[position])[at]] = position;
    for (int position = 0; position < b->count; position++) {
        const instruction *it = b->code[position];
        const access *own = &b->accesses[position];
        int count = 0;
        for (int at = 0; at < it->inputs && count < MOST_EDGES - 1; at++) {
            int producer = writer[it->lists[2 * at]];
            if (producer >= 0)
                b->edges[position][count++] = (edge){ producer, it->lists[2 * at + 1], producer >= position };
        }
        if (own->source)
            b->edges[position][count++] = (edge){ own->source->position, MEMORY, own->distance };
        b->edge_counts[position] = count;
        for (int at = 0; at < it->outputs; at++)
            writer[outputs_of(it)[at]] = position;
    }
}

/* Of two paths from one source, the slower stays, or else the first. */
static void offer(frontier *f, const path *new)
{
    path *old = f->paths;
    while (old < f->paths + f->count && old->source != new->source)
        old++;
    if (old == f->paths + f->count)
        *old = *new, f->count++;
    else if (new->cycles > old->cycles)
        *old = *new;
}

/* A long block can carry hundreds of values through memory, so only the slowest paths are followed. */
static void trim(frontier *f)
{
    if (f->count <= MOST_ROUTES)
        return;
    for (int next = 1; next < f->count; next++) {
        path moved = f->paths[next];
        int at = next;
        for (; at && f->paths[at - 1].cycles < moved.cycles; at--)
            f->paths[at] = f->paths[at - 1];
        f->paths[at] = moved;
    }
    f->count = MOST_ROUTES;
}

static void find_routes(block *b, int position, frontier *f)
{
    f->count = 0;
    for (const edge *e = b->edges[position]; e < b->edges[position] + b->edge_counts[position]; e++) {
        double cycles = b->code[position]->latencies[e->kind];
        /* Until the route is made, `count` holds the kind of its last edge. */
        if (e->distance)
            offer(f, &(path){ cycles, e->producer, e->distance, e->kind, { 0 } });
        for (int at = 0; !e->distance && at < b->route_counts[e->producer]; at++) {
            const route *before = &b->routes[e->producer][at];
            offer(f, &(path){ before->cycles + cycles, before->source, before->iterations, e->kind, { before } });
        }
    }
    trim(f);
    b->route_counts[position] = f->count;
    for (int at = 0; at < f->count; at++) {
        const path *p = &f->paths[at];
        b->routes[position][at] = (route){ p->cycles, p->parts[0], p->source, p->iterations, position * EDGE_KINDS + p->count };
    }
}

static void extend(const block *b, const path *from, frontier *into)
{
    for (const route *r = b->routes[from->source]; r < b->routes[from->source] + b->route_counts[from->source]; r++) {
        path longer = *from;
        longer.cycles += r->cycles, longer.iterations += r->iterations, longer.source = r->source;
        longer.parts[longer.count++] = r;
        if (!from->count || r->source != from->source)
            offer(into, &longer);
    }
}

/* Walks backwards an iteration at a time. A cycle is found once, from the last of its instructions. */
static path slowest_through(const block *b, int end, frontier *further)
{
    path best = { 0 }, reached[MOST_ROUTES];
    further->count = 0;
    extend(b, &(path){ .source = end }, further);
    for (int round = 0; round < LONGEST_CYCLE_ITERATIONS && further->count; round++) {
        trim(further);
        const int count = further->count;
        __builtin_memcpy(reached, further->paths, count * sizeof *reached);
        further->count = 0;
        for (const path *p = reached; p < reached + count; p++)
            if (p->source < end)
                extend(b, p, further);
            else if (p->source == end && (!best.count || p->cycles / p->iterations > best.cycles / best.iterations + 1e-6))
                best = *p;
    }
    return best;
}

static void list_steps(const path *p, chain *c)
{
    c->rough_cycles_per_iteration = p->cycles / p->iterations, c->iterations = p->iterations, c->length = 0;
    for (int part = 0; part < p->count; part++)
        for (const route *r = p->parts[part]; r; r = r->before)
            c->length++;
    for (int part = 0, at = c->length; part < p->count; part++)
        for (const route *r = p->parts[part]; r; r = r->before)
            c->steps[--at] = r->step;
}

static bool ranks_before(const chain *a, const chain *b)
{
    if (a->rough_cycles_per_iteration != b->rough_cycles_per_iteration)
        return a->rough_cycles_per_iteration > b->rough_cycles_per_iteration;
    if (a->iterations != b->iterations)
        return a->iterations > b->iterations;
    for (int at = 0; at < a->length && at < b->length; at++)
        if (a->steps[at] != b->steps[at])
            return a->steps[at] > b->steps[at];
    return a->length > b->length;
}

static void copy(chain *to, const chain *from) { __builtin_memcpy(to, from, (char *)(from->steps + from->length) - (char *)from); }

void find_slowest_chains(block *b)
{
    frontier f;
    bool is_carried[MAX_INSTRUCTIONS];
    __builtin_memset(is_carried, 0, b->count);
    for (int position = 0; position < b->count; position++) {
        for (int at = 0; at < b->edge_counts[position]; at++)
            is_carried[b->edges[position][at].producer] |= b->edges[position][at].distance;
        find_routes(b, position, &f);
    }
    b->chain_count = 0;
    for (int end = 0; end < b->count; end++) {
        path found = is_carried[end] ? slowest_through(b, end, &f) : (path){ 0 };
        if (!found.count)
            continue;
        list_steps(&found, &b->candidate);
        int rank = b->chain_count;
        for (; rank && ranks_before(&b->candidate, &b->chains[rank - 1]); rank--)
            if (rank < CHAINS)
                copy(&b->chains[rank], &b->chains[rank - 1]);
        if (rank < CHAINS)
            copy(&b->chains[rank], &b->candidate);
        b->chain_count += b->chain_count < CHAINS;
    }
}
