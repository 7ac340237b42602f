#include "recursion_mirror.h"

enum { WIDEST_GAP = 2048 }; /* which holds no whole page, and so can be read if both its sides can */

typedef struct pglc_mirrored_line line;

static bool is_blank(const pglc_line *mask) { return !memcmp(mask, &(pglc_line){ 0 }, sizeof *mask); }

/* Null if there is no room. The lines of a span stay its own, even where a later span would cover them too. */
static line *line_at(pglc_mirror *mirror, uintptr_t address)
{
    const uintptr_t span_bytes = PGLC_SPAN_LINES * PGLC_LINE_BYTES;
    int64_t span = 0;
    while (span < mirror->span_count && address - mirror->span_starts[span] >= span_bytes)
        span++;
    if (span == PGLC_MOST_SPANS)
        return NULL;
    if (span == mirror->span_count)
        mirror->span_starts[mirror->span_count++] = address - span_bytes / 2;
    const uintptr_t place = (address - mirror->span_starts[span]) / PGLC_LINE_BYTES;
    uint8_t *number = &mirror->numbers[span][place];
    if (*number < mirror->line_count && mirror->lines[*number].address == address)
        return &mirror->lines[*number];
    if (mirror->line_count == PGLC_MOST_LINES)
        return NULL;
    line *added = &mirror->lines[mirror->line_count];
    *added = (line){ address, &mirror->copies[span][place], .before = *(const pglc_line *)address };
    *added->copy = added->before;
    *number = (uint8_t)mirror->line_count++;
    return added;
}

/* Returns how far from the bytes their copy is, or 0 if it cannot be in one piece. */
static uintptr_t see(pglc_mirror *mirror, uintptr_t first, uintptr_t end, bool writes)
{
    uintptr_t shift = 0;
    for (uintptr_t address = first & -(uintptr_t)PGLC_LINE_BYTES; address < end; address += PGLC_LINE_BYTES) {
        line *it = line_at(mirror, address);
        if (!it || (shift && shift != (uintptr_t)it->copy - address))
            return 0;
        shift = (uintptr_t)it->copy - address;
        const uintptr_t from = first > address ? first - address : 0;
        const uintptr_t to = end - address < PGLC_LINE_BYTES ? end - address : PGLC_LINE_BYTES;
        pglc_line touched = { 0 };
        memset((char *)&touched + from, -1, to - from);
        if (!writes)
            it->read |= touched & ~it->seen;
        it->seen |= touched;
    }
    return shift;
}

/* The bytes between the window and the access count as read, which can only make a right outcome look wrong. */
bool pglc_widen_window(pglc_mirror *mirror, pglc_window *window, uintptr_t address, uintptr_t size, bool writes)
{
    const uintptr_t end = address + size, shift = end > address ? see(mirror, address, end, writes) : 0;
    const uintptr_t first = window->first, last = first + window->room - 1;
    const bool is_near = window->room && shift == window->shift && address + WIDEST_GAP >= first && address <= last + WIDEST_GAP;
    const uintptr_t gap = address > last ? last + size : end, gap_end = address > last ? address : first;
    if (!is_near || (gap < gap_end && see(mirror, gap, gap_end, false) != shift))
        *window = (pglc_window){ address, 1, shift };
    else if (address > last)
        window->room = address - first + 1;
    else if (address < first)
        *window = (pglc_window){ address, last - address + 1, shift };
    return shift;
}

bool pglc_apply_outcome(pglc_mirror *mirror, pglc_image outcome)
{
    for (const pglc_patch *each = outcome.patches; each < outcome.patches + outcome.count; each++) {
        line *it = line_at(mirror, each->address);
        if (!it)
            return false;
        *it->copy = (*it->copy & ~each->changed) | (each->after & each->changed);
    }
    return true;
}

bool pglc_start_mirror(pglc_mirror *mirror, pglc_image image)
{
    mirror->line_count = mirror->span_count = 0;
    const bool fits = pglc_apply_outcome(mirror, image);
    for (line *it = mirror->lines; it < mirror->lines + mirror->line_count; it++)
        it->before = *it->copy;
    return fits;
}

bool pglc_restore_image(pglc_mirror *mirror, pglc_image image)
{
    for (line *it = mirror->lines; it < mirror->lines + mirror->line_count; it++)
        *it->copy = it->before;
    return pglc_apply_outcome(mirror, image);
}

pglc_image pglc_take_outcome(const pglc_mirror *mirror, pglc_patch *room)
{
    pglc_image outcome = { room, 0 };
    for (const line *it = mirror->lines; it < mirror->lines + mirror->line_count; it++)
        if (!is_blank(&it->seen))
            room[outcome.count++] = (pglc_patch){ it->address, it->read, it->before,
                                                  (it->seen & ~it->read) | (*it->copy != it->before), *it->copy };
    return outcome;
}

pglc_image pglc_take_image(const pglc_mirror *mirror, pglc_patch *room)
{
    pglc_image image = { room, 0 };
    for (const line *it = mirror->lines; it < mirror->lines + mirror->line_count; it++)
        if (memcmp(it->copy, &it->before, sizeof it->before)) {
            pglc_patch *patch = &room[image.count++];
            patch->address = it->address, patch->changed = *it->copy != it->before, patch->after = *it->copy;
        }
    return image;
}

bool pglc_mirror_agrees(pglc_mirror *mirror, pglc_image outcome)
{
    for (const pglc_patch *each = outcome.patches; each < outcome.patches + outcome.count; each++) {
        const line *it = line_at(mirror, each->address);
        if (!it)
            return false;
        const pglc_line stale = (*it->copy ^ each->before) & each->read;
        if (!is_blank(&stale))
            return false;
    }
    return true;
}

bool pglc_alters_what_it_read(pglc_image outcome)
{
    pglc_line altered = { 0 };
    for (const pglc_patch *each = outcome.patches; each < outcome.patches + outcome.count; each++)
        altered |= each->read & each->changed;
    return !is_blank(&altered);
}

void pglc_flush_mirror(const pglc_mirror *mirror)
{
    for (const line *it = mirror->lines; it < mirror->lines + mirror->line_count; it++)
        for (int at = 0; at < PGLC_LINE_BYTES; at++)
            if ((*it->copy)[at] != it->before[at])
                ((volatile signed char *)it->address)[at] = (*it->copy)[at];
}
