/* The commands by which the driver runs a CGRA. The simulator and the hardware's test bench both take them.
 *
 * Commands are taken in order, at most one a cycle. A transfer waits until DMA has asked for all of the one
 * before, and CGRA_WAIT until everything has ended. */
#ifndef PGLC_CGRA_DEVICE_H
#define PGLC_CGRA_DEVICE_H

#include <stdint.h>

enum { CGRA_LEVELS = 6, CGRA_DIMENSIONS = 6 };

/* Each record of a configuration sets part of one tile's context. */
enum { CGRA_ROUTE, CGRA_INSTRUCTION, CGRA_VALUE };

/* What a value sets. An operand has two immediates, and a form has CGRA_FORM_FIELDS: first how far it moves
 * when each level's counter steps. */
enum { CGRA_IMMEDIATES = 0, CGRA_FORMS = 8, CGRA_SCALE = 24, CGRA_STATE, CGRA_FIRST_LANE_STATE };
enum { CGRA_LANE_STEP = CGRA_LEVELS, CGRA_FORM_START, CGRA_FORM_FIELDS };

/* An instruction's `flags`. The two bits at CGRA_SIZE are the logarithm of an access's bytes. */
enum { CGRA_AT_FIRST = 1, CGRA_AT_LAST = 2, CGRA_EXTERNAL = 4, CGRA_IN_LANES = 8, CGRA_SIZE = 16, CGRA_IS_STATE = 64 };

/* A tile's ports are its own result, its four neighbours' results, `tracks` links for each direction, and its
 * registers. A link port is the incoming link when read, and the outgoing one when written. */
enum { CGRA_OWN_RESULT, CGRA_NEIGHBOUR_RESULTS, CGRA_LINKS = 5, CGRA_ZERO = 128, CGRA_ONES, CGRA_IMMEDIATE };

/* An operand is `first` while the counters are zero from a level on that is below its digit of `levels`.
 * The last of the four digits is the depth of an access. */
typedef struct cgra_instruction {
    uint8_t tile, kind, opcode, bits, slot, stage, mode, flags, first[3], later[3];
    uint16_t levels;
} cgra_instruction;

/* What a switch box does in one cycle of the II. */
typedef struct cgra_route {
    int32_t tile, slot, from, to;
} cgra_route;

typedef struct cgra_value {
    uint8_t tile, kind, field, lane;
    uint32_t slot;
    uint64_t value;
} cgra_value;

/* `last` is the last step of each counter. The `open_level` instead runs until an instruction halts it. */
typedef struct cgra_start {
    uint64_t last[CGRA_LEVELS];
    int32_t ii, stages, has_states, drained_levels, lane_level, last_lanes, open_level;
    int64_t scratchpad_bytes; /* that the launch will use */
} cgra_start;

/* Rows of `count` elements, which are `stride` apart outside and adjacent in the scratchpad. A beat moves up to
 * 1 << beat_log of them. The row's addresses move by the jumps of the outermost dimension that steps. */
typedef struct cgra_transfer {
    uint64_t outside;
    int64_t stride, outside_jumps[CGRA_DIMENSIONS - 1];
    int32_t inside, inside_jumps[CGRA_DIMENSIONS - 1], rows[CGRA_DIMENSIONS - 1];
    int32_t count, size_log, beat_log, is_dense, is_write, is_configuration;
    uint64_t safe_begin, safe_end; /* host memory that is known to be readable */
} cgra_transfer;

/* The next iterations, up to the end of the nest or of `steps` steps of a level. */
typedef struct cgra_run {
    int64_t steps;
    int32_t level;
} cgra_run;

enum cgra_verb { CGRA_START, CGRA_TRANSFER, CGRA_SET, CGRA_RUN, CGRA_WAIT, CGRA_READ };

typedef struct cgra_command {
    enum cgra_verb verb;
    union {
        cgra_start start;
        cgra_transfer transfer;
        cgra_value value; /* to set, or the place of a state to read */
        cgra_run run;
    };
} cgra_command;

/* One launch's link to a device, which adds up the cycles. `design` tells one array's hardware from another's. */
typedef struct cgra_port {
    int32_t design;
    int32_t (*is_readable)(const void *address, int64_t bytes);
    int64_t cycles, steady_cycles, drain_cycles, stall_cycles;
} cgra_port;

/* A program that is linked with this runs its launches there, and not on the simulator. */
__attribute__((visibility("default"))) uint64_t pglc_cgra_hardware(cgra_port *port, const cgra_command *command);

#endif
