// Trains a logistic regression by full gradient steps.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(void)
{
    int rows = 20000, columns = 120;
    double *x = malloc(rows * columns * sizeof *x), *weights = calloc(columns, sizeof *weights);
    double *gradient = malloc(columns * sizeof *gradient);
    int *label = malloc(rows * sizeof *label);
    for (int i = 0; i < rows; i++) {
        label[i] = rand() % 2;
        for (int j = 0; j < columns; j++)
            x[i * columns + j] = drand48() - 0.5 + 0.05 * label[i] * (j % 3 - 1);
    }
    for (int epoch = 0; epoch < 250; epoch++) {
        double loss = 0;
        memset(gradient, 0, columns * sizeof *gradient);
        for (int i = 0; i < rows; i++) {
            double score = 0;
            for (int j = 0; j < columns; j++)
                score += weights[j] * x[i * columns + j];
            double p = 1 / (1 + exp(-score));
            loss -= log(label[i] ? p : 1 - p);
            for (int j = 0; j < columns; j++)
                gradient[j] += (p - label[i]) * x[i * columns + j];
        }
        for (int j = 0; j < columns; j++)
            weights[j] -= gradient[j] / rows;
        if (epoch % 50 == 49)
            printf("%d %.17g\n", epoch, loss / rows);
    }
}
