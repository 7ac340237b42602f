// Trap: a loop reads, clears or sets errno, by name or through a pointer, and each thread has its own.
#include "trap.h"
#include <errno.h>
#include <math.h>

enum { N = 40000 };
double x[N], y[N], z[N];
int codes[N], *tables[N], *watched;
typedef struct { int *status; } context;
typedef struct item { struct item *next; int *status; } item;

KERNEL int by_name(void)
{
    int bad = 0;
    errno = 0;
    for (int i = 0; i < N; i++) {
        y[i] = log(x[i]);
        if (errno)
            bad++, errno = 0, y[i] = 0;
    }
    return bad;
}

static int last_error(void) { return errno; }
KERNEL void in_a_helper(void) { for (int i = 0; i < N; i++) y[i] = log(x[i]), codes[i] = last_error(); }
KERNEL void read_by(const int *e) { for (int i = 0; i < N; i++) y[i] = log(x[i]) + *e; }
KERNEL void cleared_by(int *e) { for (int i = 0; i < N; i++) *e = 0, y[i] = log(x[i]); }
KERNEL void set_by(int *e) { for (int i = 0; i < N; i++) if ((y[i] = 1 / x[i] / (2 + x[i])) < 0) *e = ERANGE; }
KERNEL void in_a_struct(const context *c) { for (int i = 0; i < N; i++) y[i] = log(x[i]) + *c->status; }
KERNEL void in_a_global(void) { for (int i = 0; i < N; i++) y[i] = log(x[i]) + *watched; }
KERNEL void in_a_table(void) { for (int i = 0; i < N; i++) y[i] = log(x[i]) + *tables[i]; }
KERNEL void as_an_array(const int *e, int m)
{
    for (int i = 0; i < N; i++) {
        y[i] = log(x[i]);
        for (int k = 0; k < m; k++)
            y[i] += e[k];
    }
}

KERNEL void as_bytes(const void *e)
{
    for (int i = 0; i < N; i++)
        y[i] = log(x[i]), memcpy(&codes[i], e, sizeof(int));
}

KERNEL void in_a_list(const item *list)
{
    for (int i = 0; i < N; i++) {
        y[i] = log(x[i]);
        for (const item *at = list; at; at = at->next)
            y[i] += *at->status;
    }
}

KERNEL static double checked(double v, const int *e) { return log(v) + *e; }
KERNEL static double checked_in(double v, const context *c) { return log(v) + *c->status; }
KERNEL void in_a_call(const int *e) { for (int i = 0; i < N; i++) y[i] = checked(x[i], e); }
KERNEL void loaded_in_a_call(const context *c) { for (int i = 0; i < N; i++) y[i] = checked_in(x[i], c); }

KERNEL void indexed_in_a_table(int m)
{
    for (int i = 0; i < N; i++) {
        y[i] = log(x[i]);
        for (int k = 0; k < m; k++)
            y[i] += tables[i][k];
    }
}

KERNEL void indexed_in_a_list(const item *list, int k)
{
    for (int i = 0; i < N; i++) {
        y[i] = log(x[i]);
        for (const item *at = list; at; at = at->next)
            y[i] += at->status[k];
    }
}

KERNEL void bytes_in_a_list(const item *list)
{
    for (int i = 0; i < N; i++) {
        y[i] = log(x[i]);
        for (const item *at = list; at; at = at->next)
            y[i] += *(const char *)at->status;
    }
}

KERNEL static double indexed(double v, const context *c, int k) { return log(v) + c->status[k]; }
KERNEL static double first_byte(double v, const context *c) { return log(v) + *(const char *)c->status; }
KERNEL void indexed_in_a_call(const context *c, int k) { for (int i = 0; i < N; i++) y[i] = indexed(x[i], c, k); }
KERNEL void bytes_in_a_call(const context *c) { for (int i = 0; i < N; i++) y[i] = first_byte(x[i], c); }
KERNEL void as_strings(void) { for (int i = 0; i < N; i++) y[i] = log(x[i]), y[i] += strcmp((char *)tables[i], "0"); }

KERNEL int between_neighbours(int *e)
{
    double a = 1, b = 1;
    for (int i = 0; i < N; i++)
        y[i] = a = log(fabs(a) + x[i] - 2);
    int first = *e;
    *e = 0;
    for (int i = 0; i < N; i++)
        z[i] = b = cos(b + x[i]);
    return first;
}

static void report(const char *name)
{
    printf("%s leaves %d\n", name, errno);
    for (volatile int i = 0; i < N; i++)
        y[i] = isnan(y[i]) ? -1 : y[i];
    SHOW(y), SHOW(codes);
}

int main(void)
{
    for (volatile int i = 0; i < N; i++)
        x[i] = i % 1000 == 500 ? -0.5 : i + 1, tables[i] = &errno;
    context c = { watched = &errno };
    item list = { NULL, &errno };
    volatile int one = 1;
#define CHECK(call) errno = EILSEQ, call, report(#call)
    CHECK(printf("%d bad values\n", by_name()));
    CHECK(in_a_helper());
    CHECK(read_by(&errno));
    CHECK(cleared_by(&errno));
    CHECK(set_by(&errno));
    CHECK(in_a_struct(&c));
    CHECK(in_a_global());
    CHECK(in_a_table());
    CHECK(as_an_array(&errno, one));
    CHECK(as_bytes(&errno));
    CHECK(in_a_list(&list));
    CHECK(in_a_call(&errno));
    CHECK(loaded_in_a_call(&c));
    CHECK(indexed_in_a_table(one));
    CHECK(indexed_in_a_list(&list, one - 1));
    CHECK(bytes_in_a_list(&list));
    CHECK(indexed_in_a_call(&c, one - 1));
    CHECK(bytes_in_a_call(&c));
    CHECK(as_strings());
    CHECK(printf("%d\n", between_neighbours(&errno)));
}
