/* Each kernel searches all K entries of a table. argv[1] says where its output lies: by the table, or on one entry. */
#include <stdio.h>
#include <stdlib.h>

enum { K = 500, N = 4000 };

#define SEARCH(name, table, ...) \
    __attribute__((noinline)) void name(int n, int k, const table *e, int *out) \
    { \
        for (int p = 0; p < n; p++) { \
            table x = p * 7 % 1100 - 50; \
            __VA_ARGS__ \
        } \
    }

SEARCH(interpolated, float,
    int lo = 0, hi = k - 1;
    while (hi - lo > 1) { int mid = (lo + hi) / 2; if (e[mid] > x) hi = mid; else lo = mid; }
    out[p] = lo + (e[lo + 1] - e[lo] > x);)

SEARCH(unsigned_bound, float,
    size_t lo = 0, hi = k;
    while (lo < hi) { size_t mid = lo + (hi - lo) / 2; if (e[mid] < x) lo = mid + 1; else hi = mid; }
    out[p] = lo;)

SEARCH(exact_match, int,
    int lo = 0, hi = k - 1, found = -1;
    while (lo <= hi) {
        int mid = (lo + hi) >> 1;
        if (e[mid] == x) { found = mid; break; }
        if (e[mid] < x) lo = mid + 1; else hi = mid - 1;
    }
    out[p] = found;)

SEARCH(halved_length, float,
    int first = 0, length = k;
    while (length > 0) {
        int half = length / 2;
        if (e[first + half] < x) first += half + 1, length -= half + 1; else length = half;
    }
    out[p] = first;)

SEARCH(forwards, float,
    int j = 0;
    while (j < k && e[j] < x) j++;
    out[p] = j;)

SEARCH(backwards, int,
    int j = k - 1;
    while (j >= 0 && e[j] > x) j--;
    out[p] = j;)

#define RUN(name, table) \
    do { \
        void *memory = calloc(2 * N + K, 4); \
        table *e = (table *)memory + N; \
        int *out = (int *)memory + atoi(argv[1]), *each = out; \
        for (volatile int i = 0; i < K; i++) e[i] = 2 * i; \
        name(N * (argc - 1), K * (argc - 1), e, out); \
        unsigned sum = 0; \
        for (volatile int i = 0; i < N; i++) sum = sum * 31 + *each++; \
        printf("%s %u\n", #name, sum); \
    } while (0)

int main(int argc, char **argv)
{
    RUN(exact_match, int);
    RUN(backwards, int);
    /* A float that has been overwritten by an int may not be read again. */
    if (atoi(argv[1]) == N + K - 1)
        return 0;
    RUN(interpolated, float);
    RUN(unsigned_bound, float);
    RUN(halved_length, float);
    RUN(forwards, float);
}
