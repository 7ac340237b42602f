// Suggests the nearest word of a dictionary for each misspelt word.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int distance(const char *a, const char *b)
{
    int n = strlen(a), m = strlen(b), table[17][17];
    for (int i = 0; i <= n; i++)
        for (int j = 0; j <= m; j++) {
            if (i == 0 || j == 0) {
                table[i][j] = i + j;
                continue;
            }
            int best = table[i - 1][j - 1] + (a[i - 1] != b[j - 1]);
            if (table[i - 1][j] + 1 < best)
                best = table[i - 1][j] + 1;
            if (table[i][j - 1] + 1 < best)
                best = table[i][j - 1] + 1;
            table[i][j] = best;
        }
    return table[n][m];
}

static char *random_word(void)
{
    int length = 4 + rand() % 10;
    char *word = calloc(length + 1, 1);
    for (int i = 0; i < length; i++)
        word[i] = 'a' + rand() % 12;
    return word;
}

int main(void)
{
    static char *dictionary[20000], *typed[250];
    for (int i = 0; i < 20000; i++)
        dictionary[i] = random_word();
    for (int i = 0; i < 250; i++)
        typed[i] = random_word();
    for (int i = 0; i < 250; i++) {
        int best = 0, least = 99;
        for (int j = 0; j < 20000; j++) {
            int d = distance(typed[i], dictionary[j]);
            if (d < least)
                least = d, best = j;
        }
        printf("%s -> %s\n", typed[i], dictionary[best]);
    }
}
