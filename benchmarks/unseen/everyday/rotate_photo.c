// Rotates an RGB image by several angles, with bilinear sampling.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct { int width, height; unsigned char *rgb; } Image;

static void rotate(const Image *from, Image *to, float angle)
{
    float c = cosf(angle), s = sinf(angle);
    for (int y = 0; y < to->height; y++)
        for (int x = 0; x < to->width; x++) {
            float dx = x - to->width / 2, dy = y - to->height / 2;
            float u = c * dx - s * dy + from->width / 2, v = s * dx + c * dy + from->height / 2;
            unsigned char *out = to->rgb + 3 * (y * to->width + x);
            if (u < 0 || v < 0 || u >= from->width - 1 || v >= from->height - 1) {
                out[0] = out[1] = out[2] = 0;
                continue;
            }
            int i = u, j = v;
            const unsigned char *top = from->rgb + 3 * (j * from->width + i), *below = top + 3 * from->width;
            for (int k = 0; k < 3; k++) {
                float a = top[k] + (u - i) * (top[k + 3] - top[k]), b = below[k] + (u - i) * (below[k + 3] - below[k]);
                out[k] = a + (v - j) * (b - a);
            }
        }
}

int main(void)
{
    Image photo = { 2400, 1600, malloc(2400 * 1600 * 3) }, turned = { 2400, 1600, malloc(2400 * 1600 * 3) };
    for (int i = 0; i < 2400 * 1600 * 3; i++)
        photo.rgb[i] = i / 7 ^ i >> 11;
    for (int step = 1; step <= 24; step++) {
        rotate(&photo, &turned, step * 0.1f);
        unsigned sum = 0;
        for (int i = 0; i < 2400 * 1600 * 3; i++)
            sum += turned.rgb[i] * (i & 15);
        printf("%d %u\n", step, sum);
    }
}
