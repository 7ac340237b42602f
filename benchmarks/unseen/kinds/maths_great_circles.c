// Maths in lanes: counts the airports near each of some places.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { AIRPORTS = 20000 };
static double latitude[AIRPORTS], longitude[AIRPORTS];

int main(void)
{
    for (int i = 0; i < AIRPORTS; i++)
        latitude[i] = 3 * drand48() - 1.5, longitude[i] = 6 * drand48() - 3;
    for (int place = 0; place < 800; place++) {
        int near = 0;
        for (int i = 0; i < AIRPORTS; i++) {
            double a = sin((latitude[i] - latitude[place]) / 2), b = sin((longitude[i] - longitude[place]) / 2);
            near += a * a + cos(latitude[i]) * cos(latitude[place]) * b * b < 0.01;
        }
        printf("%d\n", near);
    }
}
