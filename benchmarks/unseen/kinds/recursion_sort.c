// Recursion: sorts records by merging.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct { float key; int id; } Record;

static void sort(Record *items, Record *spare, int n)
{
    if (n < 2)
        return;
    int half = n / 2, i = 0, j = half, k = 0;
    sort(items, spare, half);
    sort(items + half, spare + half, n - half);
    while (i < half && j < n)
        spare[k++] = items[j].key < items[i].key ? items[j++] : items[i++];
    while (i < half)
        spare[k++] = items[i++];
    memcpy(items, spare, k * sizeof *items);
}

int main(void)
{
    int n = 4000000;
    Record *items = malloc(n * sizeof *items), *spare = malloc(n * sizeof *spare);
    for (int i = 0; i < n; i++)
        items[i] = (Record){ (i * 2654435761u ^ i * 40503u >> 3) % 1000003, i };
    sort(items, spare, n);
    printf("%d %d %d\n", items[0].id, items[n / 3].id, items[n - 1].id);
}
