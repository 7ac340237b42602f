// Finds each user's most similar neighbour by the correlation of their ratings.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { USERS = 1400, FILMS = 400 };
static signed char ratings[USERS][FILMS];

static float similarity(int a, int b)
{
    int n = 0, sa = 0, sb = 0, saa = 0, sbb = 0, sab = 0;
    for (int film = 0; film < FILMS; film++) {
        int x = ratings[a][film], y = ratings[b][film];
        if (x && y)
            n++, sa += x, sb += y, saa += x * x, sbb += y * y, sab += x * y;
    }
    float spread = (float)(n * saa - sa * sa) * (n * sbb - sb * sb);
    return spread > 0 ? (n * sab - sa * sb) / sqrtf(spread) : 0;
}

int main(void)
{
    for (int user = 0; user < USERS; user++)
        for (int film = 0; film < FILMS; film++)
            ratings[user][film] = rand() % 3 ? 0 : 1 + rand() % 5;
    for (int user = 0; user < USERS; user++) {
        int nearest = -1;
        float most = -2;
        for (int other = 0; other < USERS; other++) {
            float s = other == user ? -2 : similarity(user, other);
            if (s > most)
                most = s, nearest = other;
        }
        printf("%d is like %d (%.6f)\n", user, nearest, most);
    }
}
