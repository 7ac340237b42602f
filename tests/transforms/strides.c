// Rows and planes with unrelated strides, which may be padded, swapped, too short or negative.
#include "../traps/trap.h"

enum { ROOM = 200000, SIDE = 30 };
static uint32_t from[ROOM], to[ROOM];

KERNEL void soften(int side, int margin, int pitch, int plane, uint32_t *restrict out, const uint32_t *restrict in)
{
    for (int z = -margin; z < side + margin; z++) // expect: threads
        for (int y = -margin; y < side + margin; y++)
            for (int x = -margin; x < side + margin; x++) {
                int at = x + y * pitch + z * plane;
                out[at] = out[at] * 3 + in[at - 1] + in[at + pitch] * 5 + in[at - plane] * 7 + (uint32_t)z;
            }
}

KERNEL void padded(int side, int pitch, int plane, uint32_t *out, const uint32_t *in)
{
    for (int z = 0; z < side; z++) // always: threads
        for (int y = 0; y < side; y++)
            for (int x = 0; x < side; x++)
                out[x + y * pitch + z * plane] += in[x + y * pitch + z * plane + 1] * 3;
}

int main(void)
{
    static const volatile int shapes[][3] = {
        { 0, 30, 900 }, { 1, 32, 1024 }, { 1, 40, 1400 }, { 0, 29, 900 }, { 1, 32, 1023 }, { 1, 32, 992 },
        { 0, 900, 30 }, { 0, 30, 0 },    { 0, 0, 30 },    { 0, -30, 900 }, { 0, 30, -900 }, { 2, 30, 900 },
    };
    FILL_WHOLES(from, ROOM, 1000);
    for (volatile size_t at = 0; at < sizeof shapes / sizeof *shapes; at++) {
        soften(SIDE, shapes[at][0], shapes[at][1], shapes[at][2], to + ROOM / 2, from + ROOM / 2);
        SHOW(to);
    }
    padded(shapes[0][1], shapes[2][1], shapes[2][2], to, from);
    SHOW(to);
}
