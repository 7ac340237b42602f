"""The layouts that a coarse loop's code shares with the runtime. They mirror runtime/coarse.h."""

NEVER = 2**63 - 1
MOST_STATE, MOST_VALUES, MOST_LOCAL_BYTES = 96, 512, 1 << 21
INSPECTED, STEERS_SCRATCH = 1, 2
MAY_STOP, SETS_ERRNO, LOGS_EVENTS, DRAWS, STEADY_SCRATCH, READS_INPUT = 1, 2, 4, 8, 16, 32
READ, WATCHED, FIXED, WRITE, UPDATE, OWNED, PRIVATE = range(7)
TAG_SHIFT = 56

FRAME_HEADER_SLOTS = 7
# In a pglc_chunk, by bytes.
ITERATIONS, FINISHED, IS_CANCELLED, UNDO, EVENTS, LOCALS, IS_TRUSTED, STATE = 0, 8, 16, 24, 48, 72, 80, 88
PRIVATES, PRIVATE_BYTES = STATE + 8 * MOST_STATE, 24
LOG_LIMIT, LOG_START = 8, 16
RANGE_BYTES = 24

DECLARATIONS = {
    "@pglc_advance": "declare i64 @pglc_advance(ptr, ptr) nounwind",
    "@pglc_fetch": "declare void @pglc_fetch(ptr, ptr, i64, ptr, i32, i32) nounwind",
    "@pglc_note": "declare void @pglc_note(ptr, ptr, i64, i64, i64, i32) nounwind",
    "@pglc_end_notes": "declare void @pglc_end_notes(ptr, ptr, i64) nounwind",
    "@pglc_may_load": "declare i32 @pglc_may_load(ptr, i64, i64) nounwind",
    "@pglc_find_window": "declare { i64, i64 } @pglc_find_window(ptr, i64, i64) nounwind",
    "@pglc_find_indices": "declare { i64, i64 } @pglc_find_indices(ptr, ptr, i64, i64, i64, i64) nounwind",
    "@pglc_grow": "declare i32 @pglc_grow(ptr, i64) nounwind",
    "@pglc_save": "declare i32 @pglc_save(ptr, ptr, i64) nounwind",
    "@pglc_in_private": "declare ptr @pglc_in_private(ptr, i64, i64, i32) nounwind",
    "@pglc_abandon": "declare void @pglc_abandon(ptr) cold noreturn nounwind",
    "@pglc_close_windows": "declare void @pglc_close_windows(ptr, i64) nounwind",
    "@pglc_drawn": "@pglc_drawn = external hidden global i64, align 8",
    "@pglc_has_plain_heap": "@pglc_has_plain_heap = external hidden global i32, align 4",
    "@pglc_generator48": "@pglc_generator48 = external hidden global ptr, align 8",
    "@pglc_input_read": "@pglc_input_read = external hidden global i64, align 8",
    "@pglc_leap": "declare i64 @pglc_leap(i64, i64, i64, i64) nounwind",
    "@__errno_location": "declare ptr @__errno_location() nounwind memory(none)",
}
