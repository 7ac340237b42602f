#include <math.h>

struct node { const struct node *next; double weight; };
double deepest(double x);

static double gain = 1;
static const struct node end = { 0, 2 };
static const double coefficients[] = { 0.3, 1.7, -0.9 };

void tune(double value) { gain = value; }
static double helper(double x) { return x * gain; }
double tuned(double x) { return helper(x) + coefficients[(int)x % 3]; }
double chained(double x) { return deepest(x) / 3; }
double wave(double phase) { return sin(phase) + tanh(phase); }
double blend(double a, double b, double c) { return a * b + c; }
const struct node *last_node(void) { return &end; }
double weight_of(const struct node *node, double x) { return node == &end ? x / 3 : node->weight; }
const char *label(int which) { return which ? "odd" : "even"; }
unsigned bits_at(const void *place) { return *(const unsigned *)place; }

double drawn(void)
{
    static unsigned long long seed = 1337;
    seed = seed * 16807 % 2147483647;
    return seed / 2147483647.0;
}

int band_of(const double *edges, int count, double amount)
{
    int low = 0, high = count;
    while (high - low > 1) {
        int middle = (low + high) / 2;
        if (edges[middle] > amount)
            high = middle;
        else
            low = middle;
    }
    return low;
}
