// Searches. A function's line says whether its calls must have run as tasks.
#include "../coarse/harness.h"

static long queens(unsigned all, unsigned columns, unsigned left, unsigned right) // tasks
{
    long found = columns == all;
    for (unsigned open = all & ~(columns | left | right); open; open &= open - 1) {
        unsigned bit = open & -open;
        found += queens(all, columns | bit, (left | bit) << 1, (right | bit) >> 1);
    }
    return found;
}

static int knapsack(const int *weight, int n, int room) // tasks
{
    if (!n) return 0;
    int best = knapsack(weight, n - 1, room);
    if (weight[n] <= room) {
        int with = weight[n - 1] + knapsack(weight, n - 1, room - weight[n]);
        if (with > best) best = with;
    }
    return best;
}

// Its sums are made in the order of the calls.
static double area(double from, double to, double tolerance) // tasks
{
    double middle = (from + to) / 2, coarse = (sin(from * from) + sin(to * to)) / 2, fine = sin(middle * middle);
    if (fabs(coarse - fine) < tolerance && to - from < 0.1) return fine * (to - from);
    return area(from, middle, tolerance) + 0.999 * area(middle, to, tolerance);
}

static long visits;
static double shortest = 1e9;

// `found` may point into `step`, and then each call sees what the others have counted.
static void paths(const int *step, int n, int sum, double length, int *found) // tasks
{
    visits++;
    if (!n) {
        *found += sum % 3 == 0;
        if (length < shortest) shortest = length;
        return;
    }
    paths(step, n - 1, sum + step[n] % 5, length + step[n] % 7 * 0.1, found);
    paths(step, n - 1, sum, length + 0.3, found);
}

// What is best so far prunes the search, and the first answer ends it.
static int best;

static void pruned(const int *value, int n, int sum) // tasks
{
    visits++;
    if (sum + 9 * n <= best) return;
    if (!n) { best = sum; return; }
    pruned(value, n - 1, sum + value[n] % 10);
    pruned(value, n - 1, sum + 4);
}

static int first_answer(const int *value, int n, int wanted) // tasks
{
    if (!n) return wanted == 0;
    return first_answer(value, n - 1, wanted - value[n]) || first_answer(value, n - 1, wanted);
}

// One long chain, and more calls at one depth than are kept.
static int chain(int n, int width) // tasks
{
    int sum = 1;
    for (int k = 0; n && k < width; k++) sum = (sum * 3 & 4095) + chain(n - 1, k ? 0 : width > 2 ? 1 : width);
    return sum;
}

volatile int size = 14;

int main(void)
{
    const int n = size;
    int numbers[32], found = 0;
    for (volatile int i = 0; i < 32; i++) numbers[i] = i * i % 23 + 1;
    for (volatile int board = 0; board < 10; board += 3) printf("%ld\n", queens((1u << board) - 1, 0, 0, 0));
    printf("%d\n", knapsack(numbers, n, 70)), printf("%a\n", area(0, n, 1e-3));
    paths(numbers, n, 0, 0, &found), printf("%d %ld %a\n", found, visits, shortest);
    paths(numbers, n, 0, -1, &numbers[3]), printf("%d %ld %a\n", numbers[3], visits, shortest);
    pruned(numbers, n, 0), printf("%d %ld %d\n", best, visits, first_answer(numbers, n, 60));
    printf("%d %d\n", first_answer(numbers, n, 1000), first_answer(numbers, n, 139));
    printf("%d\n", chain(n * 9, 2)), printf("%d\n", chain(3, 20000));
}
