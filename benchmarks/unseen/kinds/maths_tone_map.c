// Maths in lanes: maps the tones of a bright image, again and again.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(void)
{
    int n = 1 << 20;
    float *light = malloc(n * sizeof *light), *shown = malloc(n * sizeof *shown);
    for (int i = 0; i < n; i++)
        light[i] = 0.01f + i % 4093 * 0.02f;
    for (int frame = 1; frame <= 50; frame++) {
        for (int i = 0; i < n; i++)
            shown[i] = powf(1 - expf(-light[i] * frame / 200), 0.45f) + 0.01f * logf(light[i]);
        printf("%a\n", shown[frame * 1001]);
    }
}
