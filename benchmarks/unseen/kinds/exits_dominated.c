// Early exits: keeps the offers that no other offer beats on every count.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OFFERS = 60000 };
static float price[OFFERS], delay[OFFERS], risk[OFFERS];

static int is_beaten(int i)
{
    for (int j = 0; j < OFFERS; j++)
        if (price[j] < price[i] && delay[j] < delay[i] && risk[j] < risk[i])
            return 1;
    return 0;
}

int main(void)
{
    for (int i = 0; i < OFFERS; i++) {
        price[i] = drand48();
        delay[i] = drand48();
        risk[i] = 2 - price[i] - delay[i] + 0.3 * drand48();
    }
    int kept = 0;
    for (int i = 0; i < OFFERS; i++)
        kept += !is_beaten(i);
    printf("%d\n", kept);
}
