// Recursive callees read through windows and write only the chunk's own memory. Tallies and small writes are replayed.
#include "harness.h"

enum { N = 2000, NODES = 255 };
typedef struct { double x, y, z; } Vector;
typedef struct Node { struct Node *left, *right; Vector at; long visits; } Node;
Node nodes[NODES];
double out[N], heat[64];
static int tally[16];
static long calls;

static double pull(const Node *node, Vector at, int depth)
{
    if (!node) return 0;
    double dx = node->at.x - at.x, dy = node->at.y - at.y;
    if (depth > 3 && dx * dx + dy * dy > 1) return log(dx + 1.5) > 0 ? dy : at.z;
    at.z += dx;
    return pull(node->left, at, depth + 1) * 0.5 + pull(node->right, node->at, depth + 1) + at.z;
}

KEEP static void pulls(int n, double *to, const Node *root)
{
    for (int i = 0; i < n; i++) // runs: with all that it calls
        to[i] = pull(root, (Vector){ i * 0.001, 1, 0 }, 0);
}

static void nearest(Node *node, double x, double *best, int path[], int depth, int marks)
{
    if (!node) return;
    int own[8];
    for (int k = 0; k < 8; k++) own[k] = path[k] + (k == depth % 8);
    if (fabs(node->at.x - x) < *best) *best = fabs(node->at.x - x), path[depth % 8] += depth;
    if (marks && *best == 0) node->visits++;
    nearest(node->left, x, best, own, depth + 1, marks);
    nearest(node->right, x, best, own, depth + 1, marks);
    path[0] += own[depth % 8];
}

KEEP static double searches(int n, Node *root, int marks)
{
    double sum = 0;
    for (int i = 0; i < n; i++) { // runs: with all that it calls, its sums applied in order
        double best = 9;
        int path[8] = { i };
        nearest(root, i / 1000.0, &best, path, 0, marks);
        sum += best + path[0] % 7 + root->visits;
    }
    return sum;
}

static double odd(const double *values, int depth);
static double even(const double *values, int depth) { return depth ? odd(values + 1, depth - 1) * 0.5 + *values : 1; }
static double odd(const double *values, int depth)
{
    if (*values < -1) printf("negative at depth %d\n", depth);
    return depth ? sin(even(values + 1, depth - 1)) - *values : 2;
}

KEEP static void depths(int n, double *to, const double *from, int most)
{
    for (int i = 0; i < n; i++) // runs: with all that it calls
        to[i] = even(from + i, i % 97 == 90 ? most : 9);
}

static double counted(double x, int depth) { return calls++, depth ? counted(x, depth - 1) * counted(-x, depth - 1) + x : x; }

KEEP static void counting(int n)
{
    for (int i = 0; i < n; i++) // left
        out[i] = counted(i * 1e-4, 4);
}

KEEP static void tallies(int n, const double *bias)
{
    int own[8] = { 0 };
    for (int i = 0; i < n; i++) { // runs: its sums applied in order
        double x = weigh(i * 0.001 + *bias);
        heat[(int)(fabs(x) * 1000) % 64] += x;
        tally[(int)(fabs(x) * 100) % 16]++;
        own[(int)(fabs(x) * 10) % 8] += i;
    }
    show("own", own, sizeof own);
}

KEEP static void pixels(int n, FILE *stream)
{
    for (int i = 0; i < n; i++) { // runs: its output written in order
        static char colour[3];
        double x = fabs(weigh(i * 0.001));
        for (int k = 0; k < 3; k++) colour[k] = 'a' + (int)(x * 1000 * (k + 1)) % 26;
        fwrite(colour, 1, 3, stream);
        unsigned short pair = 0x0a30 + (x > 1);
        if (i % 20 == 19) fwrite(&pair, sizeof pair, 1, stream);
    }
}

int main(void)
{
    double *values = filled(2 * N, 1);
    for (volatile int i = 0; i < NODES; i++)
        nodes[i] = (Node){ 2 * i + 1 < NODES ? &nodes[2 * i + 1] : 0, 2 * i + 2 < NODES ? &nodes[2 * i + 2] : 0,
                           { values[i], values[i + 300], 1 } };
    pulls(N, out, nodes), show("pulls", out, sizeof out);
    printf("%a\n", searches(N, nodes, 0));
    nodes[0].at.x = 0.5, nodes[9].at.x = 1.25;
    printf("%a\n", searches(N, nodes, 1));
    depths(N, out, values, 9), show("shallow", out, sizeof out);
    values[N / 2] = -2;
    depths(N, out, values, 300), show("deep", out, sizeof out);
    depths(N, values + 40, values, 50), show("in place", values, 2 * N * sizeof *values);
    depths(N, values, values + 3, 50), show("in place", values, 2 * N * sizeof *values);
    counting(N), show("counting", out, sizeof out);
    printf("%ld\n", calls);
    tallies(N, values), tallies(N, &heat[5]);
    show("heat", heat, sizeof heat), show("tally", tally, sizeof tally);
    pixels(N, stdout);
}
