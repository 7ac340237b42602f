// Cancels the echo of a room. An adaptive filter learns, sample by sample, what the microphone will pick up.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { TAPS = 4096 };

// Returns the energy of the echo that is left.
static double cancel(int n, const float *speaker, const float *microphone, float *weights) {
    double left = 0;
    for (int i = 0; i < n; i++) {
        float predicted = 0;
        for (int k = 0; k < TAPS; k++)
            predicted += weights[k] * speaker[i + k];
        float error = microphone[i] - predicted;
        for (int k = 0; k < TAPS; k++)
            weights[k] += 1e-3f * error * speaker[i + k];
        left += error * error;
    }
    return left;
}

static float noise(void) { return rand() / (float)RAND_MAX - 0.5f; }

int main(int argc, char **argv) {
    int seconds = argc > 1 ? atoi(argv[1]) : 5, n = 48000;
    float *speaker = malloc((n + TAPS) * sizeof *speaker), *microphone = malloc(n * sizeof *microphone);
    float *weights = calloc(TAPS, sizeof *weights);
    for (int second = 1; second <= seconds; second++) {
        for (int i = 0; i < n + TAPS; i++)
            speaker[i] = noise();
        for (int i = 0; i < n; i++)
            microphone[i] = 0.6f * speaker[i + 3500] + 0.3f * speaker[i + 200] + 0.01f * noise();
        double left = cancel(n, speaker, microphone, weights);
        printf("second %d: the echo is at %.1f dB\n", second, 10 * log10(left / n));
    }
    free(speaker);
    free(microphone);
    free(weights);
}
