// Searches whose calls run on a guess. A function's line says whether its calls must have run as tasks.
#include "../coarse/harness.h"

#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

// Each call leaves its last try on the board, and the next one overwrites it before reading.
static void queens(int *board, int n, int row, long *count) // tasks
{
    *count += row == n;
    for (int column = 0; row < n && column < n; column++) {
        int other = 0;
        while (other < row && board[other] != column && abs(board[other] - column) != row - other) other++;
        if (other == row) board[row] = column, queens(board, n, row + 1, count);
    }
}

enum { CITIES = 8 };
static double distance[CITIES][CITIES], shortest = 1e9;
static int visited[CITIES], path[CITIES], best_path[CITIES];
static long visits;

static void tour(int level, int city, double length) // tasks
{
    visits++;
    if (length >= shortest) return;
    if (level == CITIES) shortest = length, memcpy(best_path, path, sizeof path);
    for (int next = 1; next < CITIES; next++)
        if (!visited[next]) {
            visited[next] = 1, path[level] = next;
            tour(level + 1, next, length + distance[city][next]);
            visited[next] = 0;
        }
}

// The answer is at leaf number `wanted`. Each later leaf would fault, divide by zero, spin or recurse for ever.
enum { FAULTS, DIVIDES, SPINS, RECURSES };

static int seek(const char *next, int *trail, int depth, int leaf, int wanted, int trap) // tasks
{
    if (depth >= 10) {
        int is_past = leaf > wanted;
        if (trap == RECURSES && is_past) return seek(next, trail, depth + 1, leaf, wanted, trap) + seek(next, trail, depth + 2, leaf, wanted, trap);
        for (int at = 0; trap == SPINS && is_past && next[at] != 9;) at = next[at];
        return trap == FAULTS ? next[is_past * 4096] + leaf == wanted : leaf / (trap != DIVIDES || !is_past) == wanted;
    }
    for (int side = 0; side < 2; side++) {
        trail[depth] = side;
        if (seek(next, trail, depth + 1, 2 * leaf + side, wanted, trap)) return 1;
    }
    return 0;
}

// `seen` may be `items` under another name, and a root may set errno.
static void arrange(int *items, const int *seen, int first, int n, double least, unsigned *good) // tasks
{
    if (first == n) *good += sqrt(seen[0] * seen[n - 1] - least) > 3;
    for (int i = first; i < n; i++) {
        int kept = items[first];
        items[first] = items[i], items[i] = kept;
        arrange(items, seen, first + 1, n, least, good);
        items[i] = items[first], items[first] = kept;
    }
}

// Each call depends on the one before, marks more than a mirror holds, or makes more calls than the log does.
static unsigned stir(unsigned *cells, int depth, int width, int spread)
{
    unsigned sum = cells[depth * spread] = cells[depth * spread] * 31 + cells[0]++;
    for (int k = 0; depth && k < width; k++) sum ^= stir(cells + k * spread, depth - 1, width, spread);
    return sum;
}

static sigjmp_buf in_time;
static void on_alarm(int number) { siglongjmp(in_time, number); }

volatile int size = 7;

int main(void)
{
    const int n = size;
    int *board = calloc(32, sizeof *board), trail[10], items[8], twin[8];
    long count = 0;
    queens(board, n + 1, 0, &count), printf("%ld\n", count), show("board", board, 32);
    for (volatile int i = 0; i < CITIES * CITIES; i++) distance[i / CITIES][i % CITIES] = (CITIES * CITIES - i) * 7919 % 101 * 0.3;
    tour(1, 0, 0), printf("%a %ld\n", shortest, visits), show("best", best_path, sizeof path), show("last", path, sizeof path);

    char *page = mmap(0, 2 * 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(page + 4096, 4096, PROT_NONE);
    for (volatile int trap = FAULTS; trap <= RECURSES; trap++)
        for (volatile int wanted = 0; wanted < 1400; wanted += 341)
            printf("%d ", seek(page, trail, 0, 0, wanted, trap)), show("trail", trail, sizeof trail);

    for (volatile int way = 0; way < 3; way++) {
        unsigned good = errno = 0;
        for (volatile int i = 0; i < 8; i++) items[i] = twin[i] = i + 2;
        arrange(items, way == 1 ? items : twin, 0, n, way == 2 ? 99 : 0, &good);
        printf("%u %d\n", good, errno), show("items", items, sizeof items);
    }
    unsigned *cells = calloc(1 << 20, sizeof *cells);
    printf("%u\n", stir(cells, n, 3, 0)), printf("%u\n", stir(cells, n, 3, 999)), printf("%u\n", stir(cells, 1, 9000, 0));
    show("cells", cells, 1 << 16);

    // A handler leaves a search that would take years. The next search still gets its threads.
    struct sigaction found;
    signal(SIGALRM, on_alarm);
    if (!sigsetjmp(in_time, 1)) {
        setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 20000 }, NULL);
        queens(board, 24, 0, &count);
    }
    sigaction(SIGSEGV, NULL, &found);
    count = 0, queens(board, n, 0, &count), printf("%d %ld\n", found.sa_handler == SIG_DFL, count);
}
