// Input is read ahead, and the file is left where the original loop would have left it.
#include "harness.h"

#include <errno.h>
#include <unistd.h>

enum { N = 600 };
static double out[N + 1];
static char path[] = "/tmp/pglc-input-XXXXXX";

KEEP static int until_the_end(FILE *file)
{
    int count = 0, whole;
    double x;
    while (fscanf(file, "%d %lf%*[,]", &whole, &x) == 2) out[count++] = weigh(x) + whole; // runs: its input read ahead
    printf("%d %a\n", whole, x);
    return count;
}

KEEP static double counted(int n, double limit)
{
    double sum = 0;
    short small = 1;
    float x = 2;
    for (int i = 0; i < n; i++) { // runs: its input read ahead, its sums applied in order
        scanf("%hd%f,", &small, &x);
        double y = weigh(x + small);
        if (sin(99 * y) > limit) break;
        sum += y;
    }
    return sum;
}

KEEP static int records(FILE *file, int width)
{
    unsigned char row[40] = { 0 };
    int count = 0;
    while (fread(row, 1, width, file) == width) { // runs: its input read ahead
        double sum = 0;
        for (int k = 0; k < width; k++) sum += weigh(row[k] * 0.02);
        out[count++] = sum;
    }
    show("row", row, sizeof row);
    return count;
}

KEEP static int lines(FILE *file, int size)
{
    char line[64] = { 0 };
    int count = 0, whole = 0;
    double x = 0;
    while (count < N && fgets(line, size, file)) { // runs: its input read ahead
        if (sscanf(line, "%d %lf", &whole, &x) != 2) whole = -1;
        char *comma = strchr(line, ',');
        if (comma) *comma = 0;
        out[count++] = weigh(x) + whole + strlen(line);
    }
    show("line", line, sizeof line);
    return count;
}

KEEP static double some_lines(FILE *file)
{
    char line[64];
    double sum = 0;
    int count = 0;
    while (fgets(line, sizeof line, file)) { // runs: its input read ahead
        if (line[0] == '3') continue;
        sum += weigh(atof(line) / 4), count++;
    }
    return sum + count;
}

KEEP static double whole_lines(FILE *file, size_t size)
{
    char *line = size ? malloc(size) : NULL, *end;
    double sum = 0;
    for (ssize_t length; (length = getline(&line, &size, file)) > 0;) { // runs: its input read ahead
        line[strcspn(line, "\n")] = 0;
        long whole = strtol(line, &end, 10);
        sum += weigh(fmin(atof(end), 3) + whole) + length;
    }
    printf("%zu %s\n", size, line), free(line);
    return sum;
}

KEEP static double characters(FILE *file, double limit)
{
    double sum = 0;
    for (int next; (next = getc(file)) != EOF;) { // runs: its input read ahead
        int number = 0;
        for (; next >= '0' && next <= '9'; next = fgetc(file)) number = number * 10 + next - '0';
        double y = weigh(weigh(number * 0.002) + 1);
        if (y > limit) break;
        sum += y;
    }
    return sum;
}

static void report(double result, FILE *file)
{
    printf("%a %d %d", result, feof(file), errno), printf(" %ld", ftell(file)), printf(" %d\n", getc(file));
    show("out", out, sizeof out);
}

int main(void)
{
    close(mkstemp(path));
    for (volatile int flaw = 0; flaw < 4; flaw++) {
        FILE *file = fopen(path, "w");
        for (volatile int i = 0; i < N; i++)
            fprintf(file, i != 300 || !flaw ? "%d %.3f,\n" : flaw == 1 ? "%d x" : flaw == 2 ? "%d 1e999,\n" : "%d 5", i % 9, i * 0.004);
        fclose(file);
        file = fopen(path, "r");
        if (flaw == 3) ungetc('7', file);
        errno = 0, report(until_the_end(file), file);
        rewind(file), errno = 0, report(records(file, 30 + flaw), file);
        rewind(file), errno = 0, report(lines(file, flaw == 3 ? 7 : 64), file);
        rewind(file), errno = 0, report(some_lines(file), file);
        rewind(file), errno = 0, report(whole_lines(file, flaw * 4), file);
        rewind(file), errno = 0, report(characters(file, flaw ? 9 : 0.5), file), report(characters(file, 9), file);
        fclose(file);
        freopen(path, "r", stdin);
        errno = 0, report(counted(200, 2), stdin), report(counted(N, 0.999), stdin), report(counted(N, 2), stdin);
    }
    FILE *pipe = popen("yes 1 2.5, | head -99", "r");
    printf("%d\n", until_the_end(pipe)), pclose(pipe);
    unlink(path);
}
