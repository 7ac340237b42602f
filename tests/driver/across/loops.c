/* Each loop calls another file. A loop named `taken_` must become a region; every result must be clang's. */
#include <stdio.h>
#include <string.h>

struct node { const struct node *next; double weight; };
int band_of(const double *edges, int count, double amount);
double wave(double phase), blend(double a, double b, double c), tuned(double x), chained(double x);
double drawn(void), folded(int which, double x), foreign(double a, double b, double c);
const struct node *last_node(void);
const char *label(int which);
double weight_of(const struct node *node, double x);
unsigned bits_at(const void *place);
void tune(double gain);

/* The other file has statics of these names too. */
static double gain = 7;
static double helper(double x) { return x - gain; }

enum { N = 4096 };
static double in[N], out[N];
static float cells[N];
static int bands[N];

#define LOOP(name, statement) \
    __attribute__((noinline)) void name(int n) { for (int i = 0; i < n; i++) statement; }

LOOP(taken_search, bands[i] = band_of(in, 64, in[i] / 70))
LOOP(taken_constant_argument, out[i] = in[i] * wave(0x1.1c9e5a1f0c2b4p-1) + blend(0.1, 0.7, in[i]))
LOOP(taken_constant_product, out[i] = blend(0.1, 10, -1) * in[i])
LOOP(taken_static, out[i] = helper(tuned(in[i])))
LOOP(taken_chain, out[i] = chained(in[i]))
LOOP(taken_other_flags, out[i] = foreign(in[i], 0.1, -in[i] / 10))
LOOP(generator, out[i] = drawn() + in[i])
LOOP(folded_in_its_own_file, out[i] = folded(i & 1, in[i]))
LOOP(punned, cells[i + 1] = in[i] + (bits_at(&cells[i]) >> 20))

__attribute__((noinline)) void taken_addresses(int n, const struct node *node, const char *name)
{
    for (int i = 0; i < n; i++)
        out[i] = weight_of(node, in[i]) + (label(i & 1) == name) / (in[i] + 1);
}

static void show(const char *name)
{
    unsigned long long hash = 0, word;
    for (int i = 0; i < N; i++) {
        memcpy(&word, &out[i], sizeof word);
        hash = hash * 1000003 + word + bands[i] + (unsigned)cells[i];
    }
    printf("%s %llx\n", name, hash);
}

#define RUN(name, ...) name(N - argc, ##__VA_ARGS__), show(#name)

int main(int argc, char **argv)
{
    for (int i = 0; i < N; i++)
        in[i] = i / 3.0 + argc;
    gain += argc;
    tune(1.25);
    RUN(taken_search), RUN(taken_constant_argument), RUN(taken_constant_product), RUN(taken_static);
    tune(-3);
    RUN(taken_static), RUN(taken_chain), RUN(taken_other_flags), RUN(generator), RUN(folded_in_its_own_file);
    RUN(punned), RUN(taken_addresses, last_node(), label(1));
    printf("%a\n", drawn());
}
